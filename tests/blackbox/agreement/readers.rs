//! Holds each reader against the actions that `export` gives.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::sync::mpsc;
use std::time::Duration;

use super::files::Files;
use super::world::{Action, Actions, RowId, short};
use crate::seal::KEY;
use crate::support::*;

impl Files<'_> {
    /// An action in the JSON of `export` or of `show`, with its lead. `None` if it opens a segment.
    fn action(&self, json: &Value) -> Option<(RowId, Action)> {
        let row = |value: &Value| self.row(value.get("chain").unwrap_or(value).as_str().unwrap());
        let lead = row(json)?;
        let mut rows = Vec::from_iter(json["rows"].as_array().unwrap().iter().map(|one| row(one).unwrap()));
        rows.sort_unstable();
        let [status, class, conversation, principal] =
            ["status", "class", "conversation", "principal"].map(|key| json[key].as_str().map(String::from));
        Some((lead, Action { rows, status, class, conversation, principal }))
    }

    pub fn exported(&self, flags: &[&str]) -> Actions {
        let lines = self.run(&[&["export", "--format", "jsonl"], flags].concat()).exits(0).lines();
        let listed = Vec::from_iter(lines.iter().filter_map(|line| self.action(line)));
        let actions = Actions::from_iter(listed.iter().cloned());
        assert_eq!(actions.len(), listed.len(), "export repeats an action");
        actions
    }

    /// The actions as `log`, `show` and `watch` have them, with all the rounds of a request in one.
    pub fn with_rounds_joined(&self, actions: &Actions) -> Actions {
        let mut joined = actions.clone();
        for (&round, later) in actions.iter().filter(|&(&lead, _)| self.world.is_later_round(lead)) {
            joined.remove(&round);
            // A story writes the two rounds one after the other.
            let first = joined.get_mut(&(round - 1)).unwrap();
            first.rows.extend(&later.rows);
            first.rows.sort_unstable();
            first.status.clone_from(&later.status);
        }
        joined
    }

    /// Each action must have one line, with its `REF` and its outcome.
    fn check_lines(&self, reader: &str, lines: &[String], requests: &Actions, names_callers: bool) {
        let mut leads = Vec::new();
        for line in lines {
            let words = Vec::from_iter(line.split([' ', ',', ':', '[', ']']));
            let Some(lead) = words.iter().filter(|word| word.len() == 8).find_map(|word| self.row(word))
            else {
                continue;
            };
            leads.push(lead);
            let Some(action) = requests.get(&lead).filter(|_| self.world.truths.contains_key(&lead)) else {
                continue;
            };
            let finding = action.class.as_ref().filter(|class| class.starts_with("un"));
            let outcome = finding.or(action.status.as_ref()).unwrap();
            assert!(words.contains(&&**outcome), "{reader}: {line}\nexport: {action:?}");
            let conversation = line.split_once("[conversation ").map(|(_, rest)| &rest[..8]);
            assert!(
                !names_callers || conversation == action.conversation.as_deref(),
                "{reader}: {line}\nexport: {action:?}"
            );
        }
        leads.sort_unstable();
        assert_eq!(leads, Vec::from_iter(requests.keys().copied()), "{reader} and export list other actions");
    }

    pub fn check_log(&self, requests: &Actions) {
        let lines = Vec::from_iter(self.run(&["log"]).exits(0).out.lines().map(String::from));
        self.check_lines("log", &lines, requests, true);

        let mut follower = Live::spawn(&mut self.command(&["log", "-f"]));
        let (stdout, (sender, receiver)) = (follower.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        // The limit is there only to end a failed test.
        let next =
            |_| receiver.recv_timeout(Duration::from_secs(120)).expect("log -f has fewer lines than log");
        let mut followed = Vec::from_iter(lines.iter().map(next));
        follower.child.kill().unwrap();
        followed.extend(receiver);
        self.check_lines("log -f", &followed, requests, true);
        assert_eq!(follower.finish().err, "");
    }

    #[cfg(all(unix, feature = "viewer"))]
    pub fn check_watch(&self, requests: &Actions) {
        let screen = crate::terminal::first_screen(self.command(&["watch"]), 120, requests.len() as u16 + 10);
        self.check_lines("watch", &screen, requests, false);
    }

    /// Asks for one action by any of its rows.
    pub fn check_show(&self, requests: &Actions, row: RowId) {
        let shown = self.action(&self.run(&["show", &self.refs[&row], "--json"]).exits(0).json()).unwrap();
        let exported = requests.iter().find(|(_, action)| action.rows.contains(&row)).unwrap();
        let step = self.world.truths[exported.0].step;
        assert_eq!((&shown.0, &shown.1), exported, "show and export, for row {row} of {step:?}");
    }

    /// A filter must find each action that is put down to the conversation, as it is without the filter.
    pub fn check_conversation(&self, actions: &Actions, name: &str) {
        let mut found = self.exported(&["--conversation", name]);
        // A call that is put down to nobody is found by its hook's row alone.
        found.retain(|lead, _| actions.contains_key(lead));
        let is_its = |(_, action): &(&RowId, &Action)| action.conversation == Some(short(name));
        let expected = actions.iter().filter(is_its).map(|(&lead, action)| (lead, action.clone()));
        self.assert_same("export --conversation", &found, &expected.collect());
    }

    pub fn check_report_and_reconcile(&self, actions: &Actions) {
        let of_class = |class: &str| {
            let members = actions.iter().filter(|(_, action)| action.class.as_deref() == Some(class));
            Vec::from_iter(members.map(|(&lead, _)| lead))
        };
        let findings = BTreeSet::from_iter([of_class("unrecorded"), of_class("unproposed")].concat());
        let has_classes = actions.values().any(|action| action.class.is_some());
        let code = if has_classes { i32::from(!findings.is_empty()) } else { 3 };
        let reconciled = self.run(&["reconcile", "--json"]).exits(code).json();
        for (class, count) in reconciled["counts"].as_object().unwrap() {
            assert_eq!(*count, of_class(class).len(), "reconcile's count of {class}");
        }
        let listed = reconciled["findings"].as_array().unwrap().iter();
        assert_eq!(
            BTreeSet::from_iter(listed.map(|one| self.row(one["ref"].as_str().unwrap()).unwrap())),
            findings
        );

        let report = self.run(&["report", "--json"]).json();
        assert_eq!(report["reconciliation"], if has_classes { reconciled } else { Value::Null });
        assert_eq!(report["verdict"]["tone"] == "bad", !findings.is_empty(), "{:#}", report["verdict"]);
        let mut counts = BTreeMap::<_, [u64; 4]>::new();
        for (&lead, action) in
            actions.iter().filter(|&(&lead, _)| self.world.text(lead, "evt") == "tool_call")
        {
            let counts = counts.entry(["server", "tool"].map(|key| self.world.text(lead, key))).or_default();
            for (count, status) in counts.iter_mut().zip([None, Some("ok"), Some("error"), Some("cancelled")])
            {
                *count += u64::from(status.is_none() || status == action.status.as_deref());
            }
        }
        let reported = report["tools"].as_array().unwrap().iter().map(|tool| {
            let counts = ["calls", "succeeded", "errors", "cancelled"].map(|key| tool[key].as_u64().unwrap());
            (["server", "tool"].map(|key| tool[key].as_str().unwrap()), counts)
        });
        assert_eq!(BTreeMap::from_iter(reported), counts, "report and export");
    }

    /// `erase` must take no payload of another conversation, and leave none of this one without saying so.
    pub fn check_erase(&self, name: &str) {
        let ran = self.run(&["erase", "--identity", KEY, "--conversation", name, "--yes"]);
        let rows = Vec::from_iter(self.paths.iter().flat_map(|ledger| self.home.rows_of(ledger)));
        let declared = of(&rows, "erasure").into_iter().flat_map(|row| row["digests"].as_array().unwrap());
        let erased = BTreeSet::from_iter(declared.map(|digest| digest.as_str().unwrap()));
        let undecided = ran.out.split_once("Undecided").map_or("", |(_, lines)| lines);
        for (digest, &row) in &self.sealed {
            let (is_its, fields) =
                (self.world.rows[row].owner.as_deref() == Some(name), &self.world.rows[row].fields);
            // Only a gateway's row that names no conversation may be in doubt, since all arguments differ.
            let may_stay = fields["exchange"].is_u64()
                && fields["harness_session_digest"].is_null()
                && !undecided.is_empty();
            let is_erased = erased.contains(&**digest);
            assert!(
                is_erased == is_its || (is_its && may_stay),
                "erased: {is_erased}, {fields}\n{}{}",
                ran.out,
                ran.err
            );
        }
        let code = if undecided.is_empty() { 0 } else { 3 };
        ran.exits(code);
    }

    #[track_caller]
    pub fn assert_same(&self, what: &str, found: &Actions, expected: &Actions) {
        for lead in found.keys().chain(expected.keys()) {
            let (step, fields) =
                (self.world.truths.get(lead).map(|truth| truth.step), &self.world.rows[*lead].fields);
            assert_eq!(found.get(lead), expected.get(lead), "{what}: {step:?} {fields}");
        }
    }
}
