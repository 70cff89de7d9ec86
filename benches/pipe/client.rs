//! The client's side of one run.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

pub fn request(id: usize) -> String {
    format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{{\"name\":\"read\",\"arguments\":{{\"path\":\"notes/{id}.txt\"}}}}}}\n"
    )
}

pub struct Client {
    child: Child,
    stdin: ChildStdin,
    stdout: ChildStdout,
    buffer: Vec<u8>,
    pub calls: usize,
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self { child, stdin, stdout, buffer: vec![0; 1 << 16], calls: 0 }
    }

    /// Sends lines that get one answer among them, and waits for that.
    pub fn ask(&mut self, lines: &str) {
        self.stdin.write_all(lines.as_bytes()).unwrap();
        read_lines(&mut self.stdout, &mut self.buffer, 1);
    }

    /// One call, and the time until its whole answer had come.
    pub fn call(&mut self) -> Duration {
        self.calls += 1;
        let (request, start) = (request(self.calls), Instant::now());
        self.stdin.write_all(request.as_bytes()).unwrap();
        read_lines(&mut self.stdout, &mut self.buffer, 1);
        start.elapsed()
    }

    /// Sends all of `requests` without waiting for answers, and reads the answers.
    pub fn pipeline(&mut self, requests: &str, count: usize) {
        self.calls += count;
        std::thread::scope(|scope| {
            scope.spawn(|| self.stdin.write_all(requests.as_bytes()).unwrap());
            read_lines(&mut self.stdout, &mut self.buffer, count);
        });
    }

    /// Closes the pipe and waits for the exit. Returns the process's peak memory in MiB.
    pub fn finish(mut self) -> f64 {
        let peak = peak_memory(&self.child);
        drop(self.stdin);
        assert!(self.child.wait().unwrap().success());
        peak
    }
}

fn read_lines(stdout: &mut ChildStdout, buffer: &mut [u8], mut count: usize) {
    while count > 0 {
        let len = stdout.read(buffer).unwrap();
        assert!(len > 0, "the output ended early");
        count -= memchr::memchr_iter(b'\n', &buffer[..len]).count();
    }
}

/// In MiB, so far. Only Linux tells.
pub fn peak_memory(child: &Child) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    kib.map_or(f64::NAN, |kib| kib / 1024.0)
}

/// The answered calls in a ledger, from `offset` on.
pub fn count_calls(ledger: &Path, offset: u64) -> usize {
    let Ok(mut file) = std::fs::File::open(ledger) else { return 0 };
    std::io::Seek::seek(&mut file, std::io::SeekFrom::Start(offset)).unwrap();
    BufReader::new(file)
        .lines()
        .map(Result::unwrap)
        .filter(|line| line.contains("\"tool_call\"") && line.contains("\"ok\""))
        .count()
}
