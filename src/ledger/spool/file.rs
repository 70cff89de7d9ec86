//! The spool of a running recorder.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::ring::{self, CAPACITY, HEAD_SIZE, Head};
use crate::ledger::elsewhere;
use crate::os::shared_memory::{self, Mapping};
use crate::os::{clock, files};

pub(super) const EXTENSION: &str = "spool";
/// The file begins with two counters: the positions at which the ring's records start and end.
pub(super) type Memory = Mapping<2>;
const START: usize = 0;
const END: usize = 1;

/// How the session turns bytes into rows, which recovery must do in the same way.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub max_frame: usize,
    pub raw: bool,
    pub bind_inputs: bool,
    /// The recipients, if rows get sealed digests.
    pub seal: Option<Vec<String>>,
}

/// The JSON that follows the ring.
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub ledger: String,
    pub recipe: Recipe,
}

pub struct Spool {
    path: PathBuf,
    /// The lock on the spool's file shows that the recorder lives.
    _file: File,
    state: Mutex<State>,
}

struct State {
    memory: Memory,
    start: u64,
    end: u64,
    /// The offset in the client's stream up to which recovery would have all bytes that it needs.
    covered: u64,
    /// False until the in-flight file says where recovery is to begin reading.
    is_known: bool,
}

impl Spool {
    /// Fails where shared memory is missing or full.
    pub fn create(ledger: &Path, session_id: &str, recipe: Recipe) -> io::Result<Self> {
        let folder = shared_memory::folder().ok_or(io::ErrorKind::Unsupported)?;
        let path = folder.join(format!("{}.{session_id}.{EXTENSION}", elsewhere::stem(ledger)));
        // The folder is open to all users, so the file must be a new one.
        let mut file = files::private().read(true).write(true).create_new(true).open(&path)?;
        let mut prepare = || {
            file.try_lock()?;
            // Until it was locked, another recorder could take it for one that a kill had left, and remove it.
            path.symlink_metadata()?;
            let memory = Memory::new(&file, CAPACITY)?;
            file.seek(SeekFrom::End(0))?;
            let description = Description { ledger: ledger.to_string_lossy().into(), recipe: recipe.clone() };
            file.write_all(&serde_json::to_vec(&description)?)?;
            io::Result::Ok(memory)
        };
        let memory = prepare().inspect_err(|_| drop(fs::remove_file(&path)))?;
        let state = Mutex::new(State { memory, start: 0, end: 0, covered: 0, is_known: false });
        Ok(Self { path, _file: file, state })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the chunk that begins at `offset` of the client's stream, less any start of it that has been released.
    ///
    /// False if recovery could not use it: there is no room, or there was none for an earlier part of its line.
    pub fn keep(&self, offset: u64, chunk: &[u8]) -> bool {
        let state = &mut *self.state();
        let Some(released) = state.covered.checked_sub(offset).filter(|_| state.is_known) else {
            return false;
        };
        let Some(bytes @ [_, ..]) = chunk.get(released as usize..) else { return true };
        let len = bytes.len() as u64;
        if state.end - state.start + HEAD_SIZE + len > CAPACITY as u64 {
            return false;
        }
        Head { offset: state.covered, len, time: clock::now() }.write(state.memory.bytes(), state.end);
        ring::write(state.memory.bytes(), state.end + HEAD_SIZE, bytes);
        state.covered += len;
        state.end += HEAD_SIZE + len;
        state.memory.set_counter(END, state.end);
        true
    }

    /// Wipes the client's bytes before `offset`, now that their rows are saved.
    pub(in crate::ledger) fn release(&self, offset: u64) {
        let state = &mut *self.state();
        state.is_known = true;
        state.covered = state.covered.max(offset);
        while state.start < state.end {
            let head = Head::read(state.memory.bytes(), state.start);
            let released = offset.saturating_sub(head.offset).min(head.len);
            for range in ring::ranges(state.start + HEAD_SIZE, released as usize) {
                state.memory.bytes()[range].fill(0);
            }
            if released < head.len {
                break;
            }
            state.start += HEAD_SIZE + head.len;
        }
        state.memory.set_counter(START, state.start);
    }

    pub(in crate::ledger) fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
