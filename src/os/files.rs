//! File handling that ledgers, their sidecars and their evidence share.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use super::ownership;

/// The extension of a file that is being written, and will be renamed into place.
pub const TEMPORARY: &str = "tmp";

/// `path` with `suffix` added to its name.
pub fn sidecar(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// The folder that holds `path`.
pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The paths of all that a folder holds, in no order. There are none if it cannot be listed.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// `None` in place of the error that says that there is no such file.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Whether an error says that a file is not there, be it because a file stands where one of its folders would.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Reads a file of limited size. Reading a pipe such as /dev/stdin would take bytes from the traffic, so that is refused.
pub fn read_regular(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let mut file = private().read(true).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > most_mib << 20 {
        return Err(io::Error::other(format!("it is not a regular file of up to {most_mib} MiB")));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}

/// Options under which a new file is private to the user, and opening a FIFO does not hang.
pub fn private() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::OpenOptionsExt;
        options.mode(0o600).custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
    }
    options
}

/// Makes a folder and any that are missing above it, private to the user.
pub fn make_folders(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// The folders above `path` that do not exist yet, the deepest first.
pub fn missing_folders(path: &Path) -> Vec<&Path> {
    path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect()
}

/// Opens a file, first making any missing folders, private to the user.
pub fn open_making_folders(options: &OpenOptions, path: &Path) -> io::Result<File> {
    if_found(options.open(path))?
        .map_or_else(|| make_folders(folder(path)).and_then(|()| options.open(path)), Ok)
}

/// Opens a file, or else makes it and any missing folders. What root makes gets [its rightful owner](ownership::inherit).
pub fn open_or_create(options: &OpenOptions, path: &Path) -> io::Result<File> {
    if ownership::is_root() {
        if let Some(file) = if_found(options.open(path))? {
            return Ok(file);
        }
        match create_new(options, path) {
            // Another process has made it meanwhile, or it is a link. Neither is ours to give away.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created,
        }
    }
    open_making_folders(options.clone().create(true), path)
}

/// Makes a file that must not exist, and any missing folders. What root makes gets [its rightful owner](ownership::inherit).
pub fn create_new(options: &OpenOptions, path: &Path) -> io::Result<File> {
    let new_folders = if ownership::is_root() { missing_folders(path) } else { Vec::new() };
    let file = open_making_folders(options.clone().create_new(true), path)?;
    for folder in new_folders.into_iter().rev() {
        if let Ok(opened) = open_folder(folder) {
            ownership::inherit(&opened, folder);
        }
    }
    ownership::inherit(&file, path);
    Ok(file)
}

/// Opens a folder, and never what a link leads to.
fn open_folder(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_DIRECTORY | libc::O_NOFOLLOW);
    options.read(true).open(path)
}

/// Opens or makes a file that exists to be locked. Windows cannot lock through an append-only handle.
pub fn open_lock(path: &Path) -> io::Result<File> {
    open_or_create(private().read(true).write(true), path)
}

/// Checks that this process could write the file at `path`, or else make it and any missing folders. Changes nothing.
pub fn may_write(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) => private().write(true).open(path).map(drop),
        Err(error) if error.kind() == io::ErrorKind::NotFound => may_create_in(folder(path)),
        Err(error) => Err(error),
    }
}

/// Checks that this process could make a file in `folder`, and the folder too if it is missing. Changes nothing.
pub fn may_create_in(folder: &Path) -> io::Result<()> {
    let existing = nearest_existing(folder);
    if !existing.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    #[cfg(unix)]
    rustix::fs::access(existing, rustix::fs::Access::WRITE_OK | rustix::fs::Access::EXEC_OK)?;
    Ok(())
}

/// `path`, or else the closest of the folders above it that exists.
pub fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."))
}

/// An absolute path without links, as far as it exists. The rest is taken as it is spelled.
pub fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let split = |start: &Path| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?));
    let (mut resolved, rest) = path.ancestors().find_map(split).unwrap_or((PathBuf::new(), &path));
    for part in rest.components() {
        if part == Component::ParentDir { _ = resolved.pop() } else { resolved.push(part) }
    }
    resolved.to_str().map(|text| without_verbatim_prefix(text).into()).unwrap_or(resolved)
}

/// On Windows a resolved path gets a prefix that no harness or user writes.
pub fn without_verbatim_prefix(path: &str) -> &str {
    path.trim_start_matches(r"\\?\")
}

/// Tries a lock until `timeout` runs out. False if it stayed taken.
pub fn lock_within(timeout: Duration, attempt: impl Fn() -> Result<(), TryLockError>) -> io::Result<bool> {
    let start = Instant::now();
    let mut pause = Duration::from_micros(100);
    loop {
        match attempt() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() >= timeout => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
        }
        // Many waiters that all try often would take the processor from the one that holds the lock.
        pause = (pause * 2).min(Duration::from_millis(4).max(start.elapsed() / 32));
    }
}

/// Opens or makes the lock file at `path`, and takes it. `None` if it stayed taken.
pub fn take_lock(path: &Path, timeout: Duration) -> io::Result<Option<File>> {
    let lock = open_lock(path)?;
    Ok(lock_within(timeout, || lock.try_lock())?.then_some(lock))
}

/// Releases a lock now. Closing the file is not enough: a child that another thread has just forked holds a copy of
/// the handle until it calls `exec`, and the lock would last until then.
pub fn unlock(file: &File) {
    // The error is ignored. Wine reports one although it has unlocked, and after a real failure the lock is still
    // released when the file is closed.
    let _ = file.unlock();
}

/// Whether `path` still names the file that was opened through it.
pub fn still_named(file: &File, path: &Path) -> bool {
    let opened = file.try_clone().and_then(same_file::Handle::from_file);
    matches!((opened, same_file::Handle::from_path(path)), (Ok(opened), Ok(named)) if opened == named)
}

/// Writes all of `bytes`. `written` grows by as much as reaches the kernel, also if there is then an error.
pub fn write_counted(mut file: &File, mut bytes: &[u8], written: &mut u64) -> io::Result<()> {
    while !bytes.is_empty() {
        #[cfg(not(test))]
        let allowed = bytes.len();
        #[cfg(test)]
        let allowed = super::failing_disk::allow(bytes.len())?;
        match io::Write::write(&mut file, &bytes[..allowed]) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(len) => {
                *written += len as u64;
                bytes = &bytes[len..];
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Gives a file a second name.
pub fn link(path: &Path, new_name: &Path) -> io::Result<()> {
    #[cfg(test)]
    super::failing_disk::allow_step()?;
    fs::hard_link(path, new_name)
}

pub fn rename(path: &Path, new_name: &Path) -> io::Result<()> {
    #[cfg(test)]
    super::failing_disk::allow_step()?;
    fs::rename(path, new_name)
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    #[cfg(test)]
    super::failing_disk::allow_step()?;
    if_found(fs::remove_file(path)).map(drop)
}

pub fn read_at(mut file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

/// Fsyncs a file's contents.
#[expect(clippy::disallowed_methods, reason = "this is what all other code calls instead")]
pub fn sync(file: &File) -> io::Result<()> {
    or_plain_fsync(file, file.sync_data())
}

/// Fsyncs a file's mode and owner too, or a folder.
#[expect(clippy::disallowed_methods, reason = "this is what all other code calls instead")]
pub fn sync_all(file: &File) -> io::Result<()> {
    or_plain_fsync(file, file.sync_all())
}

/// On macOS the standard library syncs with `F_FULLFSYNC`, which SMB shares and some other file systems refuse.
#[cfg_attr(not(target_os = "macos"), expect(unused_variables))]
fn or_plain_fsync(file: &File, synced: io::Result<()>) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    if let Err(error) = &synced
        && matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL))
    {
        return Ok(rustix::fs::fsync(file)?);
    }
    synced
}

/// Fsyncs the contents of the file at `path`, including what other processes wrote.
pub fn sync_file(path: &Path) -> io::Result<()> {
    sync(&open_to_sync(path)?)
}

pub fn open_to_sync(path: &Path) -> io::Result<File> {
    private().read(true).write(cfg!(windows)).open(path)
}

/// Fsyncs the folder of a new or renamed file, so that its name survives a power cut. Windows has no such call.
pub fn sync_name(path: &Path) {
    if cfg!(unix) {
        // Some file systems refuse to sync a folder, and there is no other way to ask.
        let _ = File::open(folder(path)).and_then(|folder| sync_all(&folder));
    }
}

/// Writes a private key to disk, and never over an existing file.
pub fn write_key(path: &Path, text: &str) -> io::Result<()> {
    let file = private().write(true).create_new(true).open(path)?;
    if let Err(error) = write_counted(&file, text.as_bytes(), &mut 0).and_then(|()| sync_all(&file)) {
        // Half a key is useless, and would stand in the way of the next attempt.
        let _ = fs::remove_file(path);
        return Err(error);
    }
    sync_name(path);
    Ok(())
}

/// Replaces a file atomically, and has it on disk on return. It gets the mode and the owner of `like`, or
/// else is private to [its rightful owner](ownership::inherit).
pub fn replace(path: &Path, bytes: &[u8], like: Option<fs::Metadata>) -> io::Result<()> {
    Staged::write(path, bytes, like)?.rename_to(path)
}

/// Reads a file of JSON that this program has written. `None` if it is not there.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match read_regular(path, 64) {
        Err(error) if is_absent(&error) => Ok(None),
        read => Ok(Some(serde_json::from_slice(&read?)?)),
    }
}

/// Replaces a file with one line of JSON, as [`replace`] does.
pub fn replace_json(path: &Path, value: &impl serde::Serialize) -> io::Result<()> {
    replace(path, (serde_json::to_string(value)? + "\n").as_bytes(), None)
}

/// A file's length and the time of its last change.
pub type FileVersion = (u64, std::time::SystemTime);

pub fn version(path: &Path) -> Option<FileVersion> {
    path.metadata().ok().and_then(|file| Some((file.len(), file.modified().ok()?)))
}

/// Reads whole lines until they have `size` bytes. A last line that lacks its LF is left out.
pub fn whole_lines(reader: &mut impl io::BufRead, size: usize) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    while block.len() < size && reader.read_until(b'\n', &mut block)? > 0 {}
    block.truncate(memchr::memrchr(b'\n', &block).map_or(0, |at| at + 1));
    Ok(block)
}

/// Up to 64 bytes before an offset, in hex. In a ledger or a side file they tell one file from any other.
pub fn bytes_before(file: &File, offset: u64) -> io::Result<String> {
    let mut bytes = vec![0; offset.min(64) as usize];
    read_at(file, offset - bytes.len() as u64, &mut bytes)?;
    Ok(hex::encode(bytes))
}

/// Gives a new file the mode and the owner of another.
pub fn copy_access(file: &File, like: &fs::Metadata) -> io::Result<()> {
    ownership::give(file, like);
    file.set_permissions(like.permissions())
}

/// A new temporary name beside `path`.
pub fn staged_name(path: &Path) -> PathBuf {
    sidecar(path, &format!(".{}.{TEMPORARY}", uuid::Uuid::new_v4().simple()))
}

/// Whether `name` is one that [`staged_name`] gives for `path`.
pub fn is_staged_for(name: &Path, path: &Path) -> bool {
    let stem = name.with_extension("");
    name.extension().is_some_and(|end| end == TEMPORARY)
        && stem.extension().is_some_and(|id| id.len() == uuid::fmt::Simple::LENGTH)
        && stem.with_extension("") == path
}

/// A file under a temporary name. Whatever has that name is removed when this is dropped.
pub struct Staged(PathBuf);

impl Staged {
    /// Writes and fsyncs a file beside `path`. It gets the mode and the owner of `like`, or else is private to
    /// [its rightful owner](ownership::inherit).
    pub fn write(path: &Path, bytes: &[u8], like: Option<fs::Metadata>) -> io::Result<Self> {
        let staged = Self(staged_name(path));
        let mut file = create_new(private().write(true), staged.path())?;
        if let Some(like) = like {
            copy_access(&file, &like)?;
        }
        io::Write::write_all(&mut file, bytes)?;
        sync_all(&file)?;
        Ok(staged)
    }

    /// Writes a file beside `path` that only this process's user may read, even if that is root.
    pub fn write_secret(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let staged = Self(staged_name(path));
        let mut file = open_making_folders(private().write(true).create_new(true), staged.path())?;
        io::Write::write_all(&mut file, bytes)?;
        Ok(staged)
    }

    /// Takes charge of a temporary name that the caller has to itself.
    pub fn named(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Gives the file its real name, and has that on disk on return.
    pub fn rename_to(self, path: &Path) -> io::Result<()> {
        rename(self.path(), path)?;
        self.keep();
        sync_name(path);
        Ok(())
    }

    /// Leaves the file under its temporary name, and returns that.
    pub fn keep(self) -> PathBuf {
        std::mem::take(&mut std::mem::ManuallyDrop::new(self).0)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Makes two files trade names in one step. Not every file system can.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Raises this process's limit on open files to `wanted`, as far as it may. Returns how many of those it can have.
#[cfg(feature = "network")]
pub fn allow_open_files(wanted: usize) -> usize {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let allowed = limit.maximum.unwrap_or(u64::MAX).min(wanted as u64);
        if let Some(current) = limit.current.filter(|&current| current < wanted as u64) {
            let is_raised = setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), ..limit }).is_ok();
            return if is_raised { allowed } else { current } as usize;
        }
    }
    wanted
}
