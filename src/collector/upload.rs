//! A message that comes in parts. They wait in a file without a name, so they take no memory and survive no restart.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use super::error::Refusal;
use crate::format::shipment::{Malformed, Part};
use crate::os::files;

/// For this long after its last part, an upload keeps out another by a second shipper of the same machine.
const KEEPS_ITS_TURN: Duration = Duration::from_secs(5);
const GIVEN_UP_AFTER: Duration = Duration::from_secs(10 * 60);

pub struct Upload {
    /// The part that must come next.
    next: Part,
    file: File,
    last_part: Instant,
}

impl Upload {
    /// Adds a part to the `current` upload, or begins one in `folder`. Returns the upload once it is whole.
    pub fn add(
        current: &mut Option<Self>,
        folder: &Path,
        part: Part,
        bytes: &[u8],
    ) -> Result<Option<Self>, Refusal> {
        let mut upload = match current.take_if(|upload| upload.next == part) {
            Some(upload) => upload,
            None if part.offset > 0
                || current.as_ref().is_some_and(|other| other.last_part.elapsed() < KEEPS_ITS_TURN) =>
            {
                return Err(Refusal::Busy(Duration::from_secs(1)));
            }
            None => Self { next: part, file: tempfile::tempfile_in(folder)?, last_part: Instant::now() },
        };
        upload.next.offset += bytes.len() as u64;
        if upload.next.offset > part.total {
            return Err(Malformed("its parts are longer than their total").into());
        }
        upload.file.write_all(bytes)?;
        upload.last_part = Instant::now();
        *current = Some(upload);
        Ok(current.take_if(|upload| upload.next.offset == part.total))
    }

    pub fn read(self) -> Result<Vec<u8>, Refusal> {
        let mut message = vec![0; self.next.total as usize];
        files::read_at(&self.file, 0, &mut message)?;
        Ok(message)
    }

    pub fn is_given_up(&self) -> bool {
        self.last_part.elapsed() > GIVEN_UP_AFTER
    }
}
