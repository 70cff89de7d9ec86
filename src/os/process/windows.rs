//! The server process on Windows: found through `PATHEXT`, and tied to this process by a job object.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{
    GetStdHandle, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetConsoleCtrlHandler, SetStdHandle,
};
use windows_sys::Win32::System::IO::CancelIoEx;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, INFINITE, WaitForSingleObject};

use super::event::ProcessEvent;
use crate::os::signal::SIGINT;

/// No larger than the pipes that the standard library makes.
const CHUNK_SIZE: usize = 64 << 10;

static LISTENER: OnceLock<Box<dyn Fn(ProcessEvent) + Send + Sync>> = OnceLock::new();

/// Console events reach every process of the console, so the server has them without our help.
pub struct Signals;

extern "system" fn on_console_event(_: u32) -> i32 {
    if let Some(report) = LISTENER.get() {
        report(ProcessEvent::Signal { number: SIGINT, asks_to_stop: true });
    }
    1
}

impl Signals {
    pub fn hold() -> Self {
        // SAFETY: the handler is a plain function that lives as long as the process.
        unsafe { SetConsoleCtrlHandler(Some(on_console_event), 1) };
        Self
    }
}

/// A job object that holds this process and all that it starts. Its only handle closes when this process dies, and
/// Windows then kills the rest.
struct Job(HANDLE);

impl Job {
    fn enter() -> Self {
        // SAFETY: null asks for the defaults. If a call fails, the server just runs outside a job.
        let job = Self(unsafe { CreateJobObjectW(null(), null()) });
        job.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
        // SAFETY: takes two handles and no memory.
        unsafe { AssignProcessToJobObject(job.0, GetCurrentProcess()) };
        job
    }

    fn limit(&self, flags: u32) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let pointer = std::ptr::from_ref(&limits).cast();
        let size = size_of_val(&limits) as u32;
        // SAFETY: the pointer and the size are those of `limits`.
        unsafe { SetInformationJobObject(self.0, JobObjectExtendedLimitInformation, pointer, size) };
    }
}

/// Lets the main thread interrupt a read of the server's output.
#[derive(Default)]
struct ReadInterrupt {
    asked: AtomicBool,
    /// The pipe's handle, while it is open.
    pipe: Mutex<Option<usize>>,
}

impl ReadInterrupt {
    fn with_pipe<T>(&self, work: impl FnOnce(&mut Option<usize>) -> T) -> T {
        work(&mut self.pipe.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub struct Server {
    child: Child,
    job: Job,
    stop: Arc<ReadInterrupt>,
}

/// Takes a standard handle over, so that dropping it closes it and the server does not inherit it.
fn take_standard(which: STD_HANDLE) -> io::Result<File> {
    // SAFETY: once the process's table no longer names the handle, the `File` is its only owner.
    unsafe {
        let handle = GetStdHandle(which);
        if handle.is_null() || handle as isize == -1 {
            return File::options().read(true).write(true).open("NUL");
        }
        SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
        if handle == io::stderr().as_raw_handle() {
            return Ok(io::stderr().as_handle().try_clone_to_owned()?.into());
        }
        SetStdHandle(which, null_mut());
        Ok(File::from_raw_handle(handle))
    }
}

impl Server {
    /// Starts the server, and returns it with the wires to it and from it.
    pub fn spawn(command: &[OsString], _: &Signals) -> io::Result<(Self, [Wire; 2])> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let program = which::which(program).map_or_else(|_| program.clone(), OsString::from);
        let stdin = take_standard(STD_INPUT_HANDLE)?;
        let stdout = take_standard(STD_OUTPUT_HANDLE)?;
        let job = Job::enter();
        let mut child =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let to_server = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let from_server = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stop = Arc::new(ReadInterrupt {
            pipe: Some(from_server.as_raw_handle() as usize).into(),
            ..ReadInterrupt::default()
        });
        let wires = [
            Wire { source: Box::new(stdin), sink: Box::new(to_server), stop: Arc::default(), left: None },
            Wire { source: Box::new(from_server), sink: Box::new(stdout), stop: stop.clone(), left: None },
        ];
        Ok((Self { child, job, stop }, wires))
    }

    /// Starts a program that shares this process's console, with more variables in its environment.
    #[cfg(feature = "network")]
    pub fn spawn_attached(
        command: &[OsString],
        variables: &[(String, String)],
        _: &Signals,
    ) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let program = which::which(program).map_or_else(|_| program.clone(), OsString::from);
        let job = Job::enter();
        let child = Command::new(program).args(arguments).envs(variables.iter().cloned()).spawn()?;
        Ok(Self { child, job, stop: Arc::default() })
    }

    /// Windows has no job control.
    #[cfg(feature = "network")]
    pub fn stop_with_it(&self) {}

    pub fn report_to(
        &self,
        _: Signals,
        report: impl Fn(ProcessEvent) + Clone + Send + Sync + 'static,
    ) -> io::Result<()> {
        let _ = LISTENER.set(Box::new(report.clone()));
        let process: OwnedHandle = self.child.as_handle().try_clone_to_owned()?;
        let wait = move || {
            // SAFETY: the handle is open for as long as `process` lives.
            unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) };
            report(ProcessEvent::ServerChanged);
        };
        std::thread::Builder::new().name("wait".into()).spawn(wait)?;
        Ok(())
    }

    /// There is no set-up to do later.
    pub fn settle(&mut self) {}

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// The server gets console events directly.
    pub fn forward(&mut self, _: i32) {}

    /// Windows has no gentler way than `kill`.
    pub fn terminate(&mut self) {}

    pub fn kill(&mut self) {
        let _ = self.child.kill();
    }

    pub fn end_output(&mut self) {
        self.stop.asked.store(true, SeqCst);
        let stop = self.stop.clone();
        // The relay may check `asked` just before it is set, and begin its read just after a cancellation. So the
        // cancellation is repeated until the relay has taken the pipe.
        let cancel = move || {
            // SAFETY: the handle is open while it stands in `pipe`, whose lock is held.
            let interrupt = |pipe: usize| unsafe { CancelIoEx(pipe as HANDLE, null()) };
            while stop.with_pipe(|pipe| pipe.map(interrupt)).is_some() {
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        };
        let _ = std::thread::Builder::new().name("cancel".into()).spawn(cancel);
    }

    pub fn mirror(self, status: ExitStatus) -> i32 {
        // Lift "kill on close". Processes that the server left running would have outlived it without us too.
        self.job.limit(0);
        exit_code(status)
    }
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

pub struct Wire {
    source: Box<dyn Read + Send>,
    sink: Box<dyn Write + Send>,
    stop: Arc<ReadInterrupt>,
    /// After a stop, how much of what the source held then is still to be relayed.
    left: Option<usize>,
}

impl Wire {
    /// Reads from the client and writes to it, for a recorder that has no child.
    pub fn with_client() -> io::Result<Self> {
        let stdin = File::from(io::stdin().as_handle().try_clone_to_owned()?);
        let stdout = File::from(io::stdout().as_handle().try_clone_to_owned()?);
        Ok(Self { source: Box::new(stdin), sink: Box::new(stdout), stop: Arc::default(), left: None })
    }

    pub fn chunk_size(&self) -> usize {
        CHUNK_SIZE
    }

    pub fn close_source(&mut self) {
        self.stop.with_pipe(Option::take);
        self.source = Box::new(io::empty());
    }

    /// Waits for bytes. Returns 0 at their end.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        loop {
            if self.left.is_none() && self.stop.asked.load(SeqCst) {
                self.left = Some(self.stop.with_pipe(Option::take).map_or(0, available));
            }
            let limit = self.left.map_or(buffer.len(), |left| left.min(buffer.len()));
            if limit == 0 {
                return 0;
            }
            match self.source.read(&mut buffer[..limit]) {
                Ok(len) => {
                    self.left = self.left.map(|left| left - len);
                    return len;
                }
                // The read was cancelled by `end_output`.
                Err(_) if self.left.is_none() && self.stop.asked.load(SeqCst) => {}
                Err(_) => return 0,
            }
        }
    }

    /// Always false: Windows reports a closed pipe only to a write.
    pub fn is_receiver_gone(&self) -> bool {
        false
    }

    /// Writes all of `bytes`, however long the receiver takes. False if it is gone.
    pub fn write(&mut self, bytes: &[u8]) -> bool {
        self.sink.write_all(bytes).is_ok()
    }
}

fn available(pipe: usize) -> usize {
    let mut bytes = 0;
    // SAFETY: the caller owns the open pipe, and the one pointer that is not null is to a local.
    unsafe { PeekNamedPipe(pipe as HANDLE, null_mut(), 0, null_mut(), &mut bytes, null_mut()) };
    bytes as usize
}
