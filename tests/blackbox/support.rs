//! A scratch home for each test, and what is run in it.

mod live;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use live::Live;
pub use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const BIN: &str = env!("CARGO_BIN_EXE_arcaeon-adapter");
pub const LEDGER: &str = "seam.jsonl";
pub const SERVER: [&str; 3] = [BIN, "selftest", "serve"];
pub const SPOOL_SIZE: usize = 256 << 10;
pub const CALL: &str =
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{}}}"#;
pub const RES: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[]}}"#;

pub fn data(name: &str) -> PathBuf {
    // Built on Linux for Wine, the folder's path lacks a drive.
    std::path::absolute(env!("CARGO_MANIFEST_DIR")).unwrap().join("tests/data").join(name)
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

pub fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id.into(), "method": "tools/call", "params": params}))
}

/// The digest of a value whose canonical text is what `serde_json` prints.
pub fn digest(value: &Value) -> String {
    format!("sha256:json-c14n:v1:{}", hex::encode(Sha256::digest(value.to_string())))
}

pub fn byte_digest(bytes: &[u8]) -> String {
    format!("sha256:raw-bytes:v1:{}", hex::encode(Sha256::digest(bytes)))
}

/// Waits for something that another process brings about. The limit is there only to end a failed test.
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// For a process that a test will send SIGINT or SIGHUP. A test run that was started in the background, or under
/// `nohup`, would otherwise pass those signals on as ignored.
#[cfg(unix)]
pub fn heeding_signals(command: &mut Command) -> &mut Command {
    use std::os::unix::process::CommandExt;

    let heed = || {
        // SAFETY: only sets dispositions.
        let _ = [libc::SIGINT, libc::SIGHUP].map(|signal| unsafe { libc::signal(signal, libc::SIG_DFL) });
        Ok(())
    };
    // SAFETY: `heed` makes only calls that are safe in a signal handler.
    unsafe { command.pre_exec(heed) }
}

/// The rows of one kind.
pub fn of<'a>(rows: &'a [Value], evt: &str) -> Vec<&'a Value> {
    rows.iter().filter(|row| row["evt"] == evt).collect()
}

/// For each row of one kind, the given fields that it has, parted by spaces.
pub fn pick(rows: &[Value], evt: &str, keys: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let line =
        |row: &Value| keys.iter().filter_map(|key| row.get(key)).map(text).collect::<Vec<_>>().join(" ");
    of(rows, evt).into_iter().map(line).collect()
}

/// Chains rows as a forger would, with no help from the binary.
pub fn chained(rows: &[Value]) -> String {
    fn spaced(value: &Value) -> String {
        match value {
            Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
            Value::Object(members) => {
                let members: Vec<_> =
                    members.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value))).collect();
                format!("{{{}}}", members.join(", "))
            }
            scalar => scalar.to_string(),
        }
    }
    let mut previous = "genesis".to_string();
    let line = |row: &Value| {
        let mut row = row.clone();
        row.as_object_mut().unwrap().remove("chain");
        previous = hex::encode(&Sha256::digest(format!("{previous}{}", spaced(&row)))[..16]);
        row["chain"] = json!(previous);
        spaced(&row) + "\n"
    };
    rows.iter().map(line).collect()
}

pub struct Ran {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {:.2000}\nstderr: {}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.out.contains(text) || self.err.contains(text),
            "no {text:?} in: {:.4000}{}",
            self.out,
            self.err
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Runs a command to its end with `input` on its stdin.
pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code(),
        out: text(&output.stdout),
        err: text(&output.stderr),
        bytes: output.stdout,
    }
}

/// A folder that is both the home and the working directory of all that a test runs.
pub struct Home(tempfile::TempDir);

impl Home {
    pub fn new() -> Self {
        // `wrap` looks for these in every folder above, and must not find the real ones of whoever runs the tests.
        for folder in std::env::temp_dir().ancestors() {
            for path in
                [".mcp.json", ".opencode", "opencode.json", "opencode.jsonc"].map(|name| folder.join(name))
            {
                assert!(
                    !path.exists(),
                    "the tests would edit {path:?}; set TMPDIR or TMP to a folder elsewhere"
                );
            }
        }
        Self(tempfile::Builder::new().prefix("hôme ").tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        File::options().append(true).open(self.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn default_ledger(&self) -> PathBuf {
        let folder = match std::env::consts::OS {
            "windows" => "AppData/Local",
            "macos" => "Library/Application Support",
            _ => ".local/state",
        };
        self.path(folder).join("arcaeon-adapter/seam.log.jsonl")
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let kept = ["PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP"]
            .map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten()).env("TZ", "UTC").current_dir(self.0.path());
        command.env("HOME", self.0.path()).env("USERPROFILE", self.0.path());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BIN);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), b"")
    }

    /// The recorder around the built-in server, on `LEDGER` unless the flags name another.
    pub fn recorder(&self, flags: &[&str]) -> Command {
        let mut command = self.command(if flags.contains(&"--ledger") { &[] } else { &["--ledger", LEDGER] });
        command.args(flags).arg("--").args(SERVER);
        command
    }

    pub fn record(&self, flags: &[&str], input: impl AsRef<[u8]>) -> Ran {
        run(&mut self.recorder(flags), input.as_ref()).exits(0)
    }

    pub fn start(&self, flags: &[&str]) -> Live {
        let mut live = Live::spawn(&mut self.recorder(flags));
        live.ping();
        live
    }

    /// Plays frames through a recorder, each only once the one before has crossed, and returns the verified rows.
    /// The client's start with `> ` and the server's with `< `.
    pub fn play(&self, flags: &[&str], frames: &[impl AsRef<[u8]>]) -> Vec<Value> {
        let mut live = Live::spawn(
            &mut self.command(&[&["--ledger", LEDGER], flags, &["--"], &SERVER, &["--mute"]].concat()),
        );
        for frame in frames {
            match frame.as_ref() {
                [b'>', b' ', bytes @ ..] => live.send([bytes, b"\n"].concat()),
                [b'<', b' ', bytes @ ..] => live.say(&[bytes, b"\n"].concat()),
                other => panic!("no side for {other:?}"),
            }
        }
        let warnings = live.finish().exits(0).err;
        let rows = self.verified();
        let gaps =
            ["oversize_frames_unlogged", "unparsed_client_frames"].map(|key| rows.last().unwrap().get(key));
        assert_eq!(warnings.lines().count(), gaps.iter().flatten().count(), "{warnings}");
        rows
    }

    /// Records one of the SDK transcripts.
    pub fn transcript(&self, name: &str, flags: &[&str]) -> Vec<Value> {
        self.play(flags, &self.read(data(&format!("wire/{name}.txt"))).lines().collect::<Vec<_>>())
    }

    pub fn rows_of(&self, name: impl AsRef<Path>) -> Vec<Value> {
        self.read(name).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn rows(&self) -> Vec<Value> {
        self.rows_of(LEDGER)
    }

    #[track_caller]
    pub fn verified(&self) -> Vec<Value> {
        self.run(&["verify", "--strict", LEDGER]).exits(0);
        self.rows()
    }

    pub fn complete(&self) -> Ran {
        self.run(&["verify", "--complete", LEDGER])
    }

    pub fn wait_for_calls(&self, count: usize) {
        until("the calls' rows", || (of(&self.rows(), "tool_call").len() >= count).then_some(()));
    }

    pub fn inflight(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "inflight")).collect()
    }

    /// Waits until an in-flight file holds `text`. On Windows a live recorder's lock bars reading it.
    #[cfg(unix)]
    pub fn wait_for_inflight(&self, text: &str) {
        until(text, || self.inflight().iter().any(|path| self.read(path).contains(text)).then_some(()));
    }

    /// The spools in shared memory of the ledgers in this home, each of which names its ledger at its end.
    pub fn spools(&self) -> Vec<PathBuf> {
        let own_name = self.0.path().file_name().unwrap().to_str().unwrap();
        let is_own = |path: &PathBuf| {
            let mut end = Vec::new();
            let read = File::open(path).and_then(|mut file| {
                file.seek(SeekFrom::Start(SPOOL_SIZE as u64))?;
                file.read_to_end(&mut end)
            });
            read.is_ok() && String::from_utf8_lossy(&end).contains(own_name)
        };
        let paths = fs::read_dir("/dev/shm").into_iter().flatten().flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|extension| extension == "spool"))
            .filter(is_own)
            .collect()
    }

    /// Holds the ledger's lock until the result is dropped.
    pub fn lock(&self) -> Lock {
        let lock = File::create(self.path(format!("{LEDGER}.lock"))).unwrap();
        lock.lock().unwrap();
        Lock(lock)
    }
}

/// How the names of a ledger's files in shared memory begin. That stands for the host and the ledger's path.
#[cfg(target_os = "linux")]
pub fn shared_memory_stem(ledger: &Path) -> String {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let hash = Sha256::digest(format!("{}\0{}", host.trim(), ledger.display()));
    format!("/dev/shm/arcaeon-adapter-{}", hex::encode(&hash[..16]))
}

/// The spools of killed recorders would stay in shared memory for a day.
impl Drop for Home {
    fn drop(&mut self) {
        self.spools().iter().for_each(|spool| drop(fs::remove_file(spool)));
    }
}

pub struct Lock(File);

impl Drop for Lock {
    /// A process that another test is spawning may hold a copy of the handle. Wine unlocks, and reports an error.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// A limit on file size cuts a write short and then fails it, as a full disk does.
#[cfg(target_os = "linux")]
pub fn limit_file_size(live: &Live, bytes: u64) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a local, and the process is this test's own child.
    let outcome =
        unsafe { libc::prlimit(live.child.id() as i32, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) };
    assert_eq!(outcome, 0);
}

/// Starts the process with such a limit.
#[cfg(unix)]
pub fn with_file_size_limit(mut command: Command, bytes: u64) -> Command {
    use std::os::unix::process::CommandExt;

    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the closure makes one system call, with a pointer to its own copy of the limit.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
    command
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

/// A row as the original would write it, with no chain value yet.
pub fn row(evt: &str, ts: &str, fields: Value) -> Value {
    let mut row = json!({"evt": evt, "seam": "mcp-stdio", "session": "s", "server": "shop", "ts": ts});
    row.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    row
}
