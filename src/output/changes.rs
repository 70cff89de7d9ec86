//! Words and lines for what changed on disk. They say "during", since the record cannot know who wrote a file.

use clap::builder::styling::Style;

use super::gist::masked;
use super::payload::Secrets;
use super::terminal::{BAD, DIM, GOOD, UNSURE, safe};
use crate::command::redact;
use crate::english::counted;
use crate::format::changes::{Activity, ChangeCounts, ChangeList, Commit, FileChange};
use crate::format::{Change, Compared};
use crate::protocol::harness::Work;
use crate::query::changes::{BlindSpot, Changes, ConversationChanges};
use crate::query::payloads::PayloadReader;
use crate::query::{Action, who};

/// A summary names this many files of each kind of change, and a list this many calls that overlap.
const NAMED: usize = 3;
/// Deletions come first, since a line that is cut must not lose them.
pub const KINDS: [Change; 3] = [Change::Deleted, Change::Created, Change::Modified];

/// An action's changes, with any secret in a path or in a commit's subject masked.
pub fn of(action: &Action, reader: &mut PayloadReader, secrets: Secrets) -> Option<Changes> {
    let changes = Changes::of(action, reader)?;
    Some(Changes { list: changes.list.map(|list| with_secrets(list, secrets)), ..changes })
}

pub fn with_secrets(mut list: ChangeList, secrets: Secrets) -> ChangeList {
    for change in &mut list.changes {
        let shown = masked_path(&change.path, secrets);
        change.path_hex.take_if(|_| shown != change.path);
        change.path = shown;
    }
    list.commits.iter_mut().for_each(|commit| commit.subject = masked(&commit.subject, secrets));
    let folders = list.commits.iter_mut().map(|commit| &mut commit.repository);
    folders
        .chain(&mut list.unread)
        .chain([&mut list.root])
        .for_each(|path| *path = masked_path(path, secrets));
    list
}

/// The names of built files are often hashes, so only a name with a secret of a known shape in it is masked.
pub fn masked_path(path: &str, secrets: Secrets) -> String {
    let is_secret =
        |name: &&str| secrets == Secrets::Masked && redact::known_secrets(name).into_iter().next().is_some();
    Vec::from_iter(path.split('/').map(|name| if is_secret(&name) { redact::REDACTED } else { name }))
        .join("/")
}

/// What was compared, or why changes may be missing.
pub fn scope(compared: Compared) -> &'static str {
    match compared {
        Compared::WorkTree => {
            "the work tree was compared; what lies outside it or in ignored folders was not"
        }
        Compared::NamedFiles | Compared::FilesElsewhere => "only the files that it names were compared",
        Compared::NoWorkTree => "not compared: outside a git work tree",
        Compared::NoDirectory => "not compared: the harness named no directory",
        Compared::OverBudget => "not all compared: the scan was over its budget",
        Compared::NoStart => "not compared: the harness did not report its start",
        Compared::NoEnd => "not all compared: the harness did not report its end",
        Compared::OpenTooLong => "not all compared: it was open for over an hour",
        Compared::NoSnapshot => "not compared: the work tree's snapshot could not be used",
    }
}

/// What follows "3 calls" where that many may have changed a file unseen.
pub fn blind_spot(blind_spot: BlindSpot) -> &'static str {
    match blind_spot {
        BlindSpot::WithoutChanges => "recorded without --changes, which `setup` turns on",
        BlindSpot::Open => "still open",
        BlindSpot::Gap(compared) => scope(compared),
        BlindSpot::OnlyCounts => "with changes that were only counted; `setup` keeps their lists from now on",
        BlindSpot::Sealed => "with a sealed list of changes; give its key with --identity FILE",
        BlindSpot::Erased => "with a list of changes that was erased or has expired",
        BlindSpot::ListLost => "with a list of changes that cannot be read",
        BlindSpot::ListCut => "with more changes than a list holds",
        BlindSpot::Unread => "during which a folder, or the commits, could not be compared",
    }
}

pub fn short_id(commit: &Commit) -> String {
    commit.id.chars().take(7).collect()
}

/// `1 file deleted, 2 files modified, 1 commit`.
pub fn counts(counts: ChangeCounts) -> String {
    let files = KINDS
        .into_iter()
        .zip([counts.deleted, counts.created, counts.modified])
        .filter(|&(_, count)| count > 0);
    let files = files.map(|(change, count)| format!("{} {}", counted(count, "file"), change.word()));
    let others = [(counts.commits, "commit"), (counts.unread, "unread folder")]
        .into_iter()
        .filter(|&(count, _)| count > 0);
    Vec::from_iter(files.chain(others.map(|(count, noun)| counted(count, noun)))).join(", ")
}

/// The counts of an action's changes, and what was compared.
pub fn fact((compared, all): (Compared, ChangeCounts)) -> String {
    match all.is_empty() {
        false => format!("{}; {}", counts(all), scope(compared)),
        true if compared.is_gap() => scope(compared).into(),
        true => format!("none; {}", scope(compared)),
    }
}

/// An action's changes as `show --json` has them. The lists are null where they are not known to be empty, and cannot be read.
pub fn json(changes: Option<Changes>) -> serde_json::Value {
    let is_known = |changes: &&Changes| changes.counts.are_known(changes.compared);
    let list = changes.as_ref().filter(is_known).and_then(|changes| changes.list.as_ref().ok());
    let counts = changes.as_ref().filter(is_known).map(|changes| changes.counts);
    serde_json::json!({
        "compared": changes.as_ref().map(|changes| changes.compared),
        "files_changed": counts.map(ChangeCounts::files),
        "commits_made": counts.map(|counts| counts.commits),
        "changes": list.map(|list| &list.changes),
        "commits": list.map(|list| &list.commits),
        "overlaps": list.map(|list| &list.overlaps),
    })
}

/// `deleted a.py; created b.py, c.py; commit 3f9a61c`. It is not yet safe for a terminal.
pub fn names(list: &ChangeList) -> String {
    let of_kind = |kind: Change| {
        let paths =
            Vec::from_iter(list.changes.iter().filter(|one| one.change == kind).map(|one| &*one.path));
        let more = paths
            .len()
            .checked_sub(NAMED + 1)
            .map(|more| format!(" and {} more", more + 1))
            .unwrap_or_default();
        (!paths.is_empty())
            .then(|| format!("{} {}{more}", kind.word(), paths[..paths.len().min(NAMED)].join(", ")))
    };
    let commits = match &list.commits[..] {
        [] => None,
        [commit] => Some(format!("commit {}", short_id(commit))),
        all => Some(counted(all.len() as u64, "commit")),
    };
    let unread = match &list.unread[..] {
        [] => None,
        [folder] => Some(format!("could not compare {folder}")),
        all => Some(format!("could not compare {}", counted(all.len() as u64, "folder"))),
    };
    let unlisted = (list.unlisted > 0).then(|| format!("{} not listed", counted(list.unlisted, "change")));
    Vec::from_iter(KINDS.map(of_kind).into_iter().chain([commits, unlisted, unread]).flatten()).join("; ")
}

/// A few words for an action's line. `None` if nothing changed, or only the one file that an edit names. It is not yet safe for a terminal.
pub fn summary(action: &Action, reader: &mut PayloadReader, secrets: Secrets) -> Option<String> {
    let Changes { compared, counts: all, list } = &of(action, reader, secrets)?;
    let list = list.as_ref().ok().filter(|list| list.unlisted == 0);
    let is_shared = list.is_some_and(|list| !list.overlaps.is_empty());
    let is_plain_edit =
        action.work() == Work::Edit && list.is_some() && (all.files(), all.modified) == (1, 1) && !is_shared;
    let parts = [
        Some(list.map_or_else(|| counts(*all), names)).filter(|words| !words.is_empty() && !is_plain_edit),
        is_shared.then(|| "other calls or turns ran too".into()),
        compared.is_gap().then(|| format!("files {}", scope(*compared))),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join("; ")).filter(|words| !words.is_empty())
}

/// A few words on a whole conversation's changes. `None` if it has none. It is not yet safe for a terminal.
pub fn of_conversation(
    ConversationChanges { list, unlisted_commits }: &ConversationChanges,
) -> Option<String> {
    let commits =
        (*unlisted_commits > 0).then(|| format!("{} not listed", counted(*unlisted_commits, "commit")));
    let parts = [Some(names(list)).filter(|names| !names.is_empty()), commits];
    parts.into_iter().flatten().reduce(|names, commits| format!("{names}; {commits}"))
}

fn style(change: Change) -> Style {
    match change {
        Change::Created => GOOD,
        Change::Modified => Style::new(),
        Change::Deleted => BAD,
    }
}

/// `Bash, call 3 of conversation 2c667c75`.
pub fn activity(Activity { conversation, call, tool, .. }: &Activity) -> String {
    let conversation = who::short(conversation);
    match (call, tool) {
        (Some(call), Some(tool)) => format!("{tool}, call {call} of conversation {conversation}"),
        (Some(call), None) => format!("call {call} of conversation {conversation}"),
        (None, _) => format!("a turn of conversation {conversation}"),
    }
}

/// A list in full, up to `most` files, as lines that are safe for a terminal.
pub fn lines(list: &ChangeList, most: usize) -> Vec<(Style, String)> {
    let mark = |is_shared| if is_shared { " *" } else { "" };
    let file = |FileChange { path, change, size, sha256, link, shared, .. }: &FileChange| {
        let facts = [
            link.then(|| "a link".into()),
            path.ends_with('/').then(|| "a whole folder".into()),
            size.filter(|_| !link).map(|size| counted(size, "byte")),
            sha256.as_ref().map(|hash| format!("sha256 {hash:.12}")),
        ];
        let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
        let facts = if facts.is_empty() { facts } else { format!("  ({facts})") };
        (style(*change), format!("{:<8}  {path}{facts}{}", change.word(), mark(*shared)))
    };
    let commit = |commit @ Commit { subject, repository, shared, .. }: &Commit| {
        let place = if repository.is_empty() { String::new() } else { format!("  (in {repository})") };
        (Style::new(), format!("commit    {}  {subject}{place}{}", short_id(commit), mark(*shared)))
    };
    let files = KINDS.into_iter().flat_map(|kind| list.changes.iter().filter(move |one| one.change == kind));
    let left_out = list.unlisted.saturating_add(list.changes.len().saturating_sub(most) as u64);
    let all = files
        .take(most)
        .map(file)
        .chain((left_out > 0).then(|| (DIM, format!("… and {}", counted(left_out, "more file")))))
        .chain(list.commits.iter().map(commit))
        .chain(list.unread.iter().map(|folder| (UNSURE, format!("unread    {folder}"))))
        .chain(
            list.overlaps.iter().take(NAMED).map(|other| (DIM, format!("* also during {}", activity(other)))),
        )
        .chain(
            (list.overlaps.len() > NAMED)
                .then(|| (DIM, format!("* and {} more, which --json names", list.overlaps.len() - NAMED))),
        );
    all.map(|(style, text)| (style, safe(&text).into())).collect()
}
