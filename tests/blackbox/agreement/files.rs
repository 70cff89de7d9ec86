//! Puts a world's rows into ledgers, segments, side files and packs.

#[path = "../../../benches/pipe/sealer.rs"]
mod sealer;

use std::collections::{BTreeMap, HashMap};

use super::world::{HOOK, RowId, World};
use crate::seal::KEY;
use crate::support::*;

#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub has_unrelated: bool,
    /// A ledger is rotated wherever it is idle for an hour, and with this chance before any other row.
    pub rotation: Option<f64>,
}

pub struct Files<'a> {
    pub world: &'a World,
    pub home: Home,
    /// The ledgers, or the packs, in the order in which readers get them.
    pub paths: Vec<String>,
    /// The `REF` of each row but those that open segments.
    pub refs: HashMap<RowId, String>,
    rows_by_ref: HashMap<String, RowId>,
    /// The row that names each sealed payload.
    pub sealed: HashMap<String, RowId>,
}

impl<'a> Files<'a> {
    pub fn new(world: &'a World, layout: Layout) -> Self {
        let (paths, refs, rows_by_ref, sealed) = Default::default();
        let mut files = Self { world, home: Home::new(), paths, refs, rows_by_ref, sealed };
        let mut order = world.in_order();
        order.retain(|&row| layout.has_unrelated || !world.is_unrelated(row));
        let mut rows = Vec::from_iter(world.rows.iter().map(|row| row.fields.clone()));
        files.put_digests(&order, &mut rows);
        let mut ledgers = BTreeMap::<_, Vec<_>>::new();
        for row in order {
            ledgers.entry(&world.sessions[world.rows[row].session].ledger).or_default().push(row);
        }
        let mut rng = world.rng.clone();
        for (ledger, order) in ledgers {
            let stay_together = |&one: &RowId, &next: &RowId| {
                let is_idle = world.rows[next].written.time - world.rows[one].written.time > 3_600_000;
                layout.rotation.is_none_or(|chance| !is_idle && rng.f64() >= chance)
            };
            for (index, segment) in order.chunk_by(stay_together).enumerate() {
                let mut lines = Vec::from_iter(segment.iter().map(|&row| rows[row].take()));
                if index > 0 {
                    files.home.run(&["rotate", ledger]).exits(0).says("closed");
                    let mut opening = files.home.rows_of(ledger).remove(0);
                    opening["ts"] = lines[0]["ts"].clone();
                    lines.insert(0, opening);
                }
                let text = chained(&lines);
                for (&row, line) in segment.iter().zip(text.lines().skip(index.min(1))) {
                    files.refs.insert(row, line.split_once("\"chain\": \"").unwrap().1[..8].into());
                }
                files.home.write(ledger, text);
            }
            files.paths.push(ledger.clone());
        }
        files.rows_by_ref = files.refs.iter().map(|(&row, start)| (start.clone(), row)).collect();
        files
    }

    /// Replaces the payloads in the rows that are `wanted` with their digests, and writes the side files.
    fn put_digests(&mut self, wanted: &[RowId], rows: &mut [Value]) {
        let mut by_session = BTreeMap::<_, Vec<_>>::new();
        for &row in wanted {
            let fields = rows[row].as_object_mut().unwrap();
            if self.world.is_sealed && self.world.text(row, "seam") == HOOK && fields.contains_key("result") {
                fields.extend(fields.get("args").map(|args| ("ran_args".into(), args.clone())));
            }
            for key in ["args", "ran_args", "result", "prompt", "task"] {
                let payloads = by_session.entry(self.world.rows[row].session).or_default();
                payloads.extend(fields.remove(key).map(|payload| (row, key, payload)));
            }
        }
        let sealer = sealer::Sealer::new();
        self.home.write(KEY, sealer.identity());
        for (session, named) in by_session {
            let payloads = Vec::from_iter(named.iter().map(|(.., payload)| payload.clone()));
            let digests: Vec<_> = if self.world.is_sealed {
                let (session, mut side_file) = (&self.world.sessions[session], Vec::new());
                let digests =
                    payloads.chunks(256).flat_map(|some| sealer.seal(some, &mut side_file)).collect();
                let id = session.common["session"].as_str().unwrap();
                self.home.write(format!("{}.sealed/{id}.frames", session.ledger), side_file);
                digests
            } else {
                payloads.iter().map(digest).collect()
            };
            for ((row, key, _), digest) in named.into_iter().zip(digests) {
                self.sealed.extend(self.world.is_sealed.then(|| (digest.clone(), row)));
                rows[row][format!("{key}_digest")] = digest.into();
            }
        }
    }

    /// From now on readers get a pack of each ledger, all in one folder.
    pub fn pack(&mut self) {
        std::fs::create_dir(self.home.path("packs")).unwrap();
        for (index, path) in self.paths.iter_mut().enumerate() {
            let pack = format!("packs/{index}");
            self.home.run(&["pack", path, "--payloads", "--out", &pack]).exits(0);
            *path = pack;
        }
    }

    /// A command on all the files.
    pub fn command(&self, words: &[&str]) -> std::process::Command {
        let mut command = self.home.command(words);
        command.args(&self.paths);
        command
    }

    pub fn run(&self, words: &[&str]) -> Ran {
        run(&mut self.command(words), b"")
    }

    /// The row that a chain value or a `REF` stands for.
    pub fn row(&self, chain: &str) -> Option<RowId> {
        self.rows_by_ref.get(chain.get(..8)?).copied()
    }
}
