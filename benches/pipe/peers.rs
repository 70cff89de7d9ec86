//! The server, which does as little as it can, and the floor: a relay that records nothing.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::process::{Command, Stdio};

/// Standard output without the standard library's line buffer.
fn raw_stdout() -> File {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.unwrap().into()
}

pub fn result(kind: &str) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    match kind {
        "source" => {
            let lines = [
                "fn parse(input: &str) -> Result<Vec<Item>, Error> {\n",
                "    let name = format!(\"item {} of \\\"{}\\\"\", index, list.name);\n",
                "\tif path.ends_with(\"\\\\\") { return Err(Error::Trailing); }\n",
                "    // Reads the header, then each record in turn, and stops at the first that is short.\n",
                "    }\n",
                "\n",
            ];
            let mut text = String::new();
            while text.len() < 3_750_000 {
                text += lines[random.usize(..lines.len())];
            }
            format!(r#"{{"content":[{{"type":"text","text":{}}}]}}"#, serde_json::json!(text))
        }
        "objects" => {
            let object = |id| {
                let (price, stock) = (random.u32(100..99_999) as f64 / 100.0, random.bool());
                format!(
                    r#"{{"name":"item-{}","id":{id},"price":{price:?},"in_stock":{stock},"tags":["a","b"]}}"#,
                    random.u32(..)
                )
            };
            let objects: Vec<_> = (0..12_200).map(object).collect();
            format!(r#"{{"content":[],"structuredContent":{{"rows":[{}]}}}}"#, objects.join(","))
        }
        _ => r#"{"content":[{"type":"text","text":"done"}]}"#.into(),
    }
}

/// Answers each line with the same result, under the line's id.
pub fn serve(kind: &str) {
    let tail = format!(",\"result\":{}}}\n", result(kind));
    let (mut input, mut output) =
        (BufReader::with_capacity(1 << 16, io::stdin()), BufWriter::with_capacity(1 << 16, raw_stdout()));
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line).unwrap() > 0 {
        let after_id = memchr::memchr_iter(b',', &line).nth(1).unwrap();
        output.write_all(&line[..after_id]).and_then(|()| output.write_all(tail.as_bytes())).unwrap();
        if memchr::memchr(b'\n', input.buffer()).is_none() {
            output.flush().unwrap();
        }
        line.clear();
    }
}

/// Two threads of plain `read` and `write`, with the recorder's pipe and chunk sizes.
/// With a `journal`, what the client sends is first appended to that file and synced.
#[expect(clippy::disallowed_methods, reason = "the floor uses none of our code")]
pub fn relay(command: &[String], journal: Option<&str>) {
    fn copy(mut from: impl Read, mut to: impl Write, chunk: usize, mut journal: Option<File>) {
        let mut buffer = vec![0; chunk];
        while let len @ 1.. = from.read(&mut buffer).unwrap() {
            if let Some(file) = &mut journal {
                file.write_all(&buffer[..len]).and_then(|()| file.sync_data()).unwrap();
            }
            to.write_all(&buffer[..len]).unwrap();
        }
    }
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    #[cfg(target_os = "linux")]
    // SAFETY: takes only integers.
    unsafe {
        libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&stdout), libc::F_SETPIPE_SZ, 256 << 10)
    };
    let journal = journal.map(|path| File::create(path).unwrap());
    std::thread::spawn(move || copy(io::stdin(), stdin, 64 << 10, journal));
    std::thread::spawn(move || copy(stdout, raw_stdout(), 256 << 10, None)).join().unwrap();
    child.wait().unwrap();
}
