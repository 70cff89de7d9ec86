//! The file or the commit that a user asks about, and what a call's changes say of it or leave open.

use std::path::{Path, PathBuf};

use super::of_action::{Changes, Unlisted};
use crate::changes::ignored_folder_around;
use crate::format::changes::{ChangeList, FileChange};
use crate::format::{Change, Compared, Event, Place, Status};
use crate::ledger::sealed::Unopened;
use crate::os::files;
use crate::os::git::WorkTree;
use crate::protocol::harness::Work;
use crate::query::action::Action;
use crate::query::payloads::PayloadReader;

/// Fewer hex digits than this are taken for a file's name.
const SHORTEST_COMMIT: usize = 7;

/// A file or a folder, which may be gone.
#[derive(Clone, Debug, PartialEq)]
pub struct FileSubject {
    pub path: PathBuf,
    /// Where `path` leads if it is a link, and where it led before any folder above it became one.
    aliases: [PathBuf; 2],
    /// The root of its work tree today, and those of the work trees around that whose scans would meet it.
    pub roots: Vec<PathBuf>,
    /// The folder that keeps it out of all scans.
    pub ignored_folder: Option<PathBuf>,
}

pub enum Subject {
    File(FileSubject),
    /// The start of a commit's id, and the place from which the user asks.
    Commit(String, Option<Place>),
}

/// Why a call may have changed the subject, although its row does not say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlindSpot {
    WithoutChanges,
    Open,
    Gap(Compared),
    OnlyCounts,
    Sealed,
    Erased,
    ListLost,
    ListCut,
    Unread,
}

impl BlindSpot {
    /// Why some of the changes during an action that can write may be unknown, whatever their files.
    pub fn of_any_change(action: &Action, changes: Option<&Changes>) -> Option<Self> {
        let counted = |changes: &Changes| changes.counts.files().saturating_add(changes.counts.commits);
        blind_spot(action, changes, counted, |list| list.changes.len() + list.commits.len(), |_, _| true)
    }
}

impl FileSubject {
    pub fn new(given: &Path) -> Self {
        let target = files::resolve(given);
        let path =
            given.file_name().map_or(target.clone(), |name| files::resolve(files::folder(given)).join(name));
        let mut trees = WorkTree::nest_around(&path);
        let own = trees.next();
        let ignored_folder = own.as_ref().and_then(|tree| ignored_folder_around(tree, &path));
        let outer = trees.take_while(|tree| ignored_folder_around(tree, &path).is_none());
        let roots = own.into_iter().chain(outer).map(|tree| tree.root).collect();
        Self {
            path,
            aliases: [target, std::path::absolute(given).unwrap_or_default()],
            roots,
            ignored_folder,
        }
    }

    /// The changes to the subject, to what it holds, and to a folder that stands for it.
    pub fn among<'a>(&'a self, list: &'a ChangeList) -> impl Iterator<Item = &'a FileChange> {
        list.changes.iter().filter(|change| {
            let changed = list.absolute_path(change);
            // A folder is modified only when a name right in it comes or goes.
            let holds = |path: &Path| match change.change {
                Change::Modified => path.parent() == Some(&changed),
                Change::Created | Change::Deleted => path.starts_with(&changed),
            };
            self.spellings()
                .any(|path| changed.starts_with(path) || (change.path.ends_with('/') && holds(path)))
        })
    }

    fn spellings(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.path].into_iter().chain(&self.aliases).filter(|path| path.is_absolute())
    }

    /// Whether a change is to the subject or to what it holds, and not only to a folder around it.
    pub fn is_or_holds(&self, changed: &Path) -> bool {
        self.spellings().any(|path| changed.starts_with(path))
    }

    pub fn changed_during(&self, action: &Action, reader: &mut PayloadReader) -> bool {
        let list = Changes::of(action, reader).and_then(|changes| changes.list.ok());
        list.is_some_and(|list| self.among(&list).next().is_some())
    }

    /// Whether a scan from `place` would meet the subject, were the place a work tree.
    pub fn is_near(&self, place: &Place) -> bool {
        let root = Path::new(place.root());
        let is_own_tree =
            place.repository.is_none() || self.roots.is_empty() || self.roots.iter().any(|own| own == root);
        root.starts_with(&self.path) || (self.path.starts_with(root) && is_own_tree)
    }

    pub fn blind_spot(&self, action: &Action, changes: Option<&Changes>) -> Option<BlindSpot> {
        let is_relevant = match changes {
            // An edit may name a file in any work tree, and only its list says in which.
            Some(Changes { compared: Compared::FilesElsewhere, list: Err(_), .. }) => true,
            Some(Changes { compared: Compared::NoWorkTree, .. }) if action.work() == Work::Edit => {
                self.roots.is_empty()
            }
            _ => action.may_write() && self.is_near(action.place.as_deref()?),
        };
        if !is_relevant {
            return None;
        }
        let is_unread = |list: &ChangeList, folder: &str| {
            let folder = Path::new(&list.root).join(folder);
            !folder.ends_with(".git") && (self.path.starts_with(&folder) || folder.starts_with(&self.path))
        };
        blind_spot(action, changes, |changes| changes.counts.files(), |list| list.changes.len(), is_unread)
    }
}

impl Subject {
    /// Hex digits, and `HEAD`, mean a commit unless a file has that name. `None` for a revision that only git could resolve.
    pub fn new(given: &Path, here: Option<Place>) -> Option<Self> {
        let word = given.to_str().filter(|_| given.symlink_metadata().is_err()).unwrap_or_default();
        let is_id = word.len() >= SHORTEST_COMMIT && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        match word.split(['~', '^', '{']).next() {
            _ if is_id => Some(Self::Commit(word.to_ascii_lowercase(), here)),
            _ if word == "HEAD" => {
                Some(Self::Commit(WorkTree::at(Path::new(here.as_ref()?.root()))?.head_commit()?, here))
            }
            Some("HEAD" | "HEAD@" | "@") => None,
            _ => Some(Self::File(FileSubject::new(given))),
        }
    }

    /// Whether an action could have changed the subject, going by where it was made. Outside git, any place could hold a commit.
    pub fn is_near(&self, action: &Action) -> bool {
        action.may_write()
            && action.place.as_deref().is_some_and(|place| match self {
                Self::File(file) => file.is_near(place),
                Self::Commit(_, here) => {
                    let here = here.as_ref().filter(|here| here.repository.is_some());
                    action.work() != Work::Edit
                        && here.is_none_or(|here| place.is_within(here) || here.is_within(place))
                }
            })
    }

    pub fn blind_spot(&self, action: &Action, changes: Option<&Changes>) -> Option<BlindSpot> {
        match self {
            Self::File(file) => file.blind_spot(action, changes),
            Self::Commit(..) if !self.is_near(action) => None,
            Self::Commit(..) => {
                let is_unread = |_: &ChangeList, folder: &str| folder == "./" || folder.ends_with(".git/");
                blind_spot(
                    action,
                    changes,
                    |changes| changes.counts.commits,
                    |list| list.commits.len(),
                    is_unread,
                )
            }
        }
    }
}

/// `counted` and `listed` give how many things of the subject's kind changed, and how many of those the list has.
fn blind_spot(
    action: &Action,
    changes: Option<&Changes>,
    counted: impl Fn(&Changes) -> u64,
    listed: impl Fn(&ChangeList) -> usize,
    is_unread: impl Fn(&ChangeList, &str) -> bool,
) -> Option<BlindSpot> {
    let Some(changes) = changes else {
        return Some(match action.status {
            Some(Status::Open) => BlindSpot::Open,
            _ if action.lead().fields().is_dated_by_recovery() => BlindSpot::Gap(Compared::NoEnd),
            _ => BlindSpot::WithoutChanges,
        });
    };
    // What follows a turn's unseen end is the user's time, which nobody would expect in the record.
    let is_idle_turn = action.evt == Some(Event::TurnChanges) && changes.compared == Compared::NoEnd;
    match &changes.list {
        _ if changes.compared.is_gap() && !is_idle_turn => Some(BlindSpot::Gap(changes.compared)),
        Err(_) if counted(changes) == 0 && changes.counts.unread == 0 => None,
        Err(Unlisted::NotKept) => Some(BlindSpot::OnlyCounts),
        Err(Unlisted::Unopened(Unopened::NoIdentity | Unopened::WrongKey)) => Some(BlindSpot::Sealed),
        Err(Unlisted::Unopened(Unopened::Erased | Unopened::Expired)) => Some(BlindSpot::Erased),
        Err(_) => Some(BlindSpot::ListLost),
        Ok(list) if counted(changes) > listed(list) as u64 => Some(BlindSpot::ListCut),
        Ok(list) if changes.counts.unread > list.unread.len() as u64 => Some(BlindSpot::Unread),
        Ok(list) => list.unread.iter().any(|folder| is_unread(list, folder)).then_some(BlindSpot::Unread),
    }
}
