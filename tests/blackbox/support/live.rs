//! A running process with the test for its client.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use super::{Ran, call, json};

pub struct Live {
    pub child: Child,
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<BufReader<ChildStdout>>,
}

impl Live {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdin: child.stdin.take(), stdout: child.stdout.take().map(BufReader::new), child }
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        line
    }

    /// Returns once all that was sent has reached the built-in server.
    pub fn ping(&mut self) {
        self.send("{\"id\":\"sync\",\"method\":\"ping\"}\n");
        while !self.line().contains("\"sync\"") {
            assert!(self.child.try_wait().unwrap().is_none(), "the recorder has ended");
        }
    }

    pub fn echo(&mut self, id: u64) {
        self.send(call(id, "echo", json!({"n": id})));
        assert!(self.line().contains("\"result\""));
    }

    /// Sends `calls` calls as fast as they are taken, then closes stdin. Returns after `answers` answers.
    pub fn flood(&mut self, calls: u64, answers: u64) {
        let mut stdin = BufWriter::with_capacity(1 << 16, self.stdin.take().unwrap());
        std::thread::spawn(move || {
            (0..calls).try_for_each(|id| stdin.write_all(call(id, "echo", json!({})).as_bytes()))
        });
        for _ in 0..answers {
            assert!(self.line().contains("\"result\""));
        }
    }

    /// Has the built-in server write `bytes`, and checks that they arrive.
    pub fn say(&mut self, bytes: &[u8]) {
        for part in bytes.chunks(8192) {
            self.send(format!(
                "{{\"method\":\"script/say\",\"params\":{{\"hex\":\"{}\"}}}}\n",
                hex::encode(part)
            ));
            let mut arrived = vec![0; part.len()];
            self.stdout.as_mut().unwrap().read_exact(&mut arrived).unwrap();
            assert_eq!(arrived, part);
        }
    }

    pub fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Reads to the end of the output and waits for the exit, with stdin left as it is.
    pub fn wait(&mut self) -> (ExitStatus, Vec<u8>) {
        let mut rest = Vec::new();
        if let Some(stdout) = &mut self.stdout {
            stdout.read_to_end(&mut rest).unwrap();
        }
        (self.child.wait().unwrap(), rest)
    }

    pub fn finish(mut self) -> Ran {
        self.stdin = None;
        let (status, bytes) = self.wait();
        let mut err = String::new();
        if let Some(mut stderr) = self.child.stderr.take() {
            stderr.read_to_string(&mut err).unwrap();
        }
        Ran { code: status.code(), out: String::from_utf8_lossy(&bytes).into_owned(), err, bytes }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
