//! Where things are in a collector's folder, and in a pack of one.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::pack::ROWS;
use crate::format::MachineName;
use crate::format::shipment::MachineStatus;
use crate::format::time::{Period, UnixMs};
use crate::os::files;

const MACHINES: &str = "machines";
const ROSTER: &str = "roster.jsonl";
const PACK_MANIFEST: &str = "fleet.json";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FleetFolder {
    pub root: PathBuf,
    /// The roster and each log are packs.
    pub is_pack: bool,
}

/// The period that a pack of a fleet was made for, in milliseconds since 1970.
#[derive(Serialize, Deserialize)]
struct PackManifest {
    fleet_pack: u32,
    since_ms: Option<UnixMs>,
    until_ms: Option<UnixMs>,
    made_ms: UnixMs,
}

/// The last status that a machine has sent.
#[derive(Serialize, Deserialize)]
pub struct ReceivedStatus {
    pub received_ms: UnixMs,
    #[serde(flatten)]
    pub status: MachineStatus,
}

impl FleetFolder {
    /// `None` unless `root` is a collector's folder or a pack of one. One that has lost its roster or its logs is still one.
    pub fn at(root: &Path) -> Option<Self> {
        let has = |name: &str| root.join(name).exists();
        let is_pack = has(PACK_MANIFEST) && has("roster");
        let folder = Self { root: root.into(), is_pack };
        (is_pack
            || [has(MACHINES), has(ROSTER), folder.vkey().exists()]
                .into_iter()
                .filter(|&is_there| is_there)
                .count()
                >= 2)
            .then_some(folder)
    }

    /// The fleet that a folder stands for, and the machine if it is that machine's folder.
    pub fn around(folder: &Path) -> Option<(Self, Option<MachineName>)> {
        let above =
            |machines: &Path| Self::at(files::folder(machines)).filter(|_| machines.ends_with(MACHINES));
        let of_machine =
            || Some((above(folder.parent()?)?, Some(folder.file_name()?.to_str()?.parse().ok()?)));
        Self::at(folder).or_else(|| above(folder)).map(|fleet| (fleet, None)).or_else(of_machine)
    }

    /// The collector's folder that has this ledger in it.
    pub fn holding(ledger: &Path) -> Option<Self> {
        let ledger = std::path::absolute(ledger).ok()?;
        Self::around(ledger.parent()?).filter(|(_, machine)| machine.is_some()).map(|(fleet, _)| fleet)
    }

    pub fn is_roster(ledger: &Path) -> bool {
        ledger.ends_with(ROSTER) && Self::at(files::folder(ledger)).is_some()
    }

    pub fn roster(&self) -> PathBuf {
        if self.is_pack { self.root.join("roster").join(ROWS) } else { self.root.join(ROSTER) }
    }

    pub fn machines(&self) -> PathBuf {
        self.root.join(MACHINES)
    }

    pub fn machine(&self, name: &MachineName) -> PathBuf {
        self.machines().join(name.as_str())
    }

    /// A machine's log with this number. The machine has no say in the file's name.
    pub fn log(&self, name: &MachineName, number: usize) -> PathBuf {
        match (self.is_pack, number) {
            (true, _) => self.machine(name).join(format!("log{number}")).join(ROWS),
            (false, 1) => self.machine(name).join("seam.log.jsonl"),
            (false, _) => self.machine(name).join(format!("seam.log{number}.jsonl")),
        }
    }

    /// The file of an enrolment's [`ReceivedStatus`].
    pub fn status(&self, name: &MachineName, enrolment: usize) -> PathBuf {
        self.machine(name).join(format!("status{enrolment}.json"))
    }

    pub fn vkey(&self) -> PathBuf {
        self.root.join("collector.vkey")
    }

    pub fn private(&self) -> PathBuf {
        self.root.join("private")
    }

    pub fn key(&self) -> PathBuf {
        self.private().join("collector.key")
    }

    pub fn token(&self) -> PathBuf {
        self.private().join("enrol.token")
    }

    pub fn write_pack_manifest(&self, period: Period, made_ms: UnixMs) -> io::Result<()> {
        let manifest =
            PackManifest { fleet_pack: 1, since_ms: period.since(), until_ms: period.until(), made_ms };
        files::replace_json(&self.root.join(PACK_MANIFEST), &manifest)
    }

    /// The period that a pack was made for, and when. Nothing signs that: each machine's checkpoint must bear it out.
    pub fn packed_period(&self) -> io::Result<(Period, UnixMs)> {
        let text = crate::os::text::decode(&std::fs::read(self.root.join(PACK_MANIFEST))?)
            .map_err(io::Error::other)?;
        let manifest: PackManifest = serde_json::from_str(&text.text)?;
        Ok((Period::between(manifest.since_ms, manifest.until_ms), manifest.made_ms))
    }
}
