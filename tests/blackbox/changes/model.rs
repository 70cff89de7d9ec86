//! Seeded changes to a work tree, against a model that reads every file.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::*;

const FOLDERS: [&str; 5] = ["", "a/", "a/b/", "c/", "c/d/"];

/// By path: each file's kind and content. An ignored or locked folder is not entered.
#[derive(Default)]
struct Tree {
    files: BTreeMap<Vec<u8>, (&'static str, Vec<u8>)>,
    closed: Vec<Vec<u8>>,
}

struct World {
    home: Home,
    random: fastrand::Rng,
    ignored: Option<&'static str>,
    locked: Option<&'static str>,
    writes: u32,
    /// The paths that the current call has acted on.
    touched: Vec<PathBuf>,
}

impl World {
    fn path(&self, name: impl AsRef<[u8]>) -> PathBuf {
        self.home.path("shop").join(OsStr::from_bytes(name.as_ref()))
    }

    fn read(&self, folder: &[u8], tree: &mut Tree) {
        let is = |special: Option<&str>| special.is_some_and(|special| special.as_bytes() == folder);
        if is(self.ignored) || is(self.locked) {
            tree.closed.push(folder.into());
        }
        for entry in fs::read_dir(self.path(folder))
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.file_name() != ".git")
        {
            let (path, kind) = ([folder, entry.file_name().as_bytes()].concat(), entry.file_type().unwrap());
            let content = match kind {
                _ if kind.is_dir() => {
                    self.read(&[&path[..], b"/"].concat(), tree);
                    continue;
                }
                _ if kind.is_symlink() => {
                    ("link", entry.path().read_link().unwrap().as_os_str().as_bytes().into())
                }
                _ if kind.is_fifo() => ("fifo", Vec::new()),
                _ => ("file", fs::read(entry.path()).unwrap()),
            };
            tree.files.insert(path, content);
        }
    }

    fn tree(&self) -> Tree {
        let mut tree = Tree::default();
        self.read(b"", &mut tree);
        tree
    }

    fn some_path(&mut self) -> PathBuf {
        // Only Linux takes any bytes as a name.
        let odd: &[u8] = if cfg!(target_os = "linux") { b"caf\xe9\n" } else { b"odd\n" };
        let name = *self.random.choice(&[&b"x"[..], b"y", b"z", odd]).unwrap();
        let folder = FOLDERS[self.random.usize(..FOLDERS.len())];
        fs::create_dir_all(self.path(folder)).unwrap();
        let path = self.path([folder.as_bytes(), name].concat());
        self.touched.push(path.clone());
        path
    }

    /// Each content is new, and all have one length.
    fn content(&mut self) -> String {
        self.writes += 1;
        format!("{:08}", self.writes)
    }

    fn change(&mut self) {
        let (path, content) = (self.some_path(), self.content());
        let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
        let clear = |path: &Path| drop(fs::remove_file(path));
        match self.random.u8(..11) {
            0 | 1 if is_file => {
                let time = path.metadata().unwrap().modified().unwrap();
                fs::write(&path, content).unwrap();
                File::options().write(true).open(&path).unwrap().set_modified(time).unwrap();
            }
            0..=3 => {
                clear(&path);
                fs::write(&path, content).unwrap()
            }
            4 => clear(&path),
            5 => drop(fs::rename(&path, self.some_path())),
            6 => {
                clear(&path);
                symlink(format!("{}{content}", ["/", "..", "a/"][self.random.usize(..3)]), &path).unwrap()
            }
            7 if path.symlink_metadata().is_err() => {
                run(self.home.program("mkfifo").arg(&path), b"").exits(0);
            }
            8 if self.random.bool() => {
                let folder = FOLDERS[self.random.usize(1..5)];
                drop(fs::remove_dir_all(self.path(folder)))
            }
            9 => {
                self.ignored = *self.random.choice(&[None, Some("a/"), Some("c/d/")]).unwrap();
                self.home.write(
                    "shop/.gitignore",
                    format!("# {content}\nx\n/{}\n", self.ignored.unwrap_or("nothing")),
                );
            }
            10 => self.locked = *self.random.choice(&[None, None, Some("a/b/"), Some("c/")]).unwrap(),
            _ => {}
        }
    }

    /// Fires an event while the locked folder cannot be read, even by root.
    fn fire(&self, name: &str, call: usize) {
        let set_mode = |mode| {
            self.locked.map(|folder| fs::set_permissions(self.path(folder), Permissions::from_mode(mode)))
        };
        let event = json!({
            "hook_event_name": name, "session_id": "s", "cwd": self.path(""), "tool_name": "Bash", "tool_use_id": format!("call {call}"),
        });
        let mut hook = self.home.command(&[&["hook", "claude-code"], FLAGS].concat());
        #[cfg(target_os = "linux")]
        // SAFETY: `prctl` is a plain system call, which may be made between `fork` and `exec`.
        unsafe {
            const READS_ALL: [libc::c_ulong; 2] = [1, 2];
            let drop_rights = || {
                Ok(READS_ALL
                    .into_iter()
                    .for_each(|right| _ = libc::prctl(libc::PR_CAPBSET_DROP, right, 0, 0, 0)))
            };
            std::os::unix::process::CommandExt::pre_exec(&mut hook, drop_rights);
        }
        set_mode(0o000);
        run(&mut hook, event.to_string().as_bytes()).exits(0);
        set_mode(0o755);
    }
}

fn path_of(change: &Value) -> Vec<u8> {
    change["path_hex"]
        .as_str()
        .map_or_else(|| change["path"].as_str().unwrap().into(), |digits| hex::decode(digits).unwrap())
}

#[test]
fn each_change_is_listed_unless_its_folder_is_closed_and_nothing_else_is() {
    let mut seen = BTreeMap::<String, u32>::new();
    for seed in 0..6 {
        let mut world = World {
            home: Home::new(),
            random: fastrand::Rng::with_seed(seed),
            ignored: None,
            locked: None,
            writes: 0,
            touched: Vec::new(),
        };
        make_repository(&world.home, "shop", "main");
        (0..20).for_each(|_| world.change());
        for call in 0..25 {
            let (before, was_locked) = (world.tree(), world.locked);
            world.fire("PreToolUse", call);
            world.touched.clear();
            (0..world.random.u8(..6)).for_each(|_| world.change());
            let after = world.tree();
            world.fire("PostToolUse", call);

            let row = own_rows(&world.home).pop().unwrap();
            let context = format!("seed {seed}, call {call}: {row}");
            let changes = row["changes"]["changes"].as_array().into_iter().flatten();
            let (folders, files): (BTreeMap<_, _>, BTreeMap<_, _>) =
                changes.map(|change| (path_of(change), change)).partition(|(path, _)| path.ends_with(b"/"));
            assert!(
                folders.keys().all(|folder| before.closed.contains(folder) || after.closed.contains(folder)),
                "{context}"
            );
            let unread = Vec::from_iter(
                row["changes"]["unread"].as_array().into_iter().flatten().map(|path| path.as_str().unwrap()),
            );
            for path in before.files.keys().chain(after.files.keys()).chain(files.keys()) {
                let (old, new) = (before.files.get(path), after.files.get(path));
                let expected = match (old, new) {
                    (None, Some(_)) => Some("created"),
                    (Some(_), None) => Some("deleted"),
                    _ => (old != new).then_some("modified"),
                };
                let Some(found) = files.get(path) else {
                    let holds = |folder: &[u8]| path.starts_with(folder);
                    // A folder that was open at the start is compared even if it is ignored by the end.
                    let is_excused = unread.iter().any(|folder| holds(folder.as_bytes()))
                        || folders.keys().any(|folder| holds(folder))
                        || before.closed.iter().any(|folder| {
                            holds(folder) && was_locked.is_none_or(|locked| locked.as_bytes() != folder)
                        })
                        || (before.closed.iter().any(|folder| holds(folder))
                            && world.ignored.is_some_and(|folder| holds(folder.as_bytes())));
                    assert!(
                        expected.is_none() || is_excused,
                        "{} is missing; {context}",
                        path.escape_ascii()
                    );
                    continue;
                };
                // A file that was moved away and back, or a FIFO that was made again, has a new stamp and its old content.
                assert_eq!(found["change"], expected.unwrap_or("modified"), "{context}");
                assert!(
                    expected.is_some() || (old.is_some() && world.touched.contains(&world.path(path))),
                    "{context}"
                );
                if let Some((kind, content)) = new {
                    let hash = (*kind != "fifo")
                        .then(|| byte_digest(content).rsplit(':').next().unwrap().to_owned());
                    assert_eq!(found["sha256"], json!(hash), "{context}");
                    *seen.entry((*kind).into()).or_default() += 1;
                }
                *seen.entry(found["change"].as_str().unwrap().into()).or_default() += 1;
            }
            *seen.entry("unread".into()).or_default() += unread.len() as u32;
            *seen.entry("whole folder".into()).or_default() += folders.len() as u32;
        }
    }
    assert!(seen.len() == 8 && seen.values().all(|&count| count >= 3), "{seen:?}");
}
