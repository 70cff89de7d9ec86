//! A C2SP policy: the logs and witnesses that somebody trusts, and how many of the witnesses must agree.

use std::str::FromStr;

use http::Uri;

use super::keys::{Purpose, UnsupportedKey, Verifier};
use super::note::{Checkpoint, Signed};
use super::syntax::{Malformed, decimal, malformed};
use crate::format::time::{self, UnixMs};

/// By how many seconds two honest clocks may differ.
pub(super) const CLOCK_SKEW: u64 = 600;

/// A row's `ts` that is later than a cosignature of that row, by more than clocks differ.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("is dated {}, but existed by {}, when it was cosigned: a clock was wrong, or the date is false", time::utc(*ts), time::utc(*cosigned_at))]
pub struct Postdated {
    ts: UnixMs,
    cosigned_at: UnixMs,
}

impl Postdated {
    pub fn of(ts: UnixMs, cosigned_at: UnixMs) -> Option<Self> {
        (ts.saturating_sub(cosigned_at) / 1000 > CLOCK_SKEW as i64).then_some(Self { ts, cosigned_at })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub logs: Vec<Verifier>,
    pub witnesses: Vec<Witness>,
    /// The keys of logs and witnesses that cannot be checked here, and that the quorum can do without.
    pub ignored: Vec<UnsupportedKey>,
    /// The named witnesses and groups. A group comes after its members, and refers to them by their index here.
    names: Vec<(String, Rule)>,
    /// The index of the name that must be satisfied.
    quorum: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Witness {
    pub name: String,
    pub key: Verifier,
    pub url: Option<Uri>,
}

#[derive(Clone, Debug)]
enum Rule {
    Witness(usize),
    /// A witness whose key is ignored. It never counts as having cosigned.
    Ignored,
    Group {
        needed: usize,
        members: Vec<usize>,
    },
}

impl Policy {
    pub fn add_log(&mut self, key: Verifier) -> Result<(), Malformed> {
        if key.purpose != Purpose::Log {
            return Err(malformed("that is a witness's key, not a log's"));
        }
        self.logs.push(key);
        Ok(())
    }

    /// The trusted key that signed a checkpoint and whose name the checkpoint's origin has. `None` also if a signature
    /// by any key that the policy knows is forged.
    pub fn signer_of(&self, checkpoint: &Checkpoint) -> Option<&Verifier> {
        let known = self.logs.iter().chain(self.witnesses.iter().map(|witness| &witness.key));
        let is_forged = known.into_iter().any(|key| checkpoint.signed_by(key) == Signed::Forged);
        self.logs.iter().find(|key| {
            !is_forged && checkpoint.has_origin_of(key) && checkpoint.signed_by(key) != Signed::No
        })
    }

    pub fn cosigners(&self, checkpoint: &Checkpoint) -> Vec<String> {
        let has_signed = |witness: &&Witness| matches!(checkpoint.signed_by(&witness.key), Signed::Yes(_));
        self.witnesses.iter().filter(has_signed).map(|witness| witness.name.clone()).collect()
    }

    /// The time of the latest cosignature by any of the policy's witnesses.
    pub fn cosigned_at(&self, checkpoint: &Checkpoint) -> Option<UnixMs> {
        let seconds = self.witnesses.iter().filter_map(|witness| match checkpoint.signed_by(&witness.key) {
            Signed::Yes(time) => Some(time),
            Signed::No | Signed::Forged => None,
        });
        UnixMs::try_from(seconds.max()?).ok()?.checked_mul(1000)
    }

    pub fn has_quorum(&self, checkpoint: &Checkpoint) -> bool {
        let cosigners = self.cosigners(checkpoint);
        self.is_met_by(|witness| cosigners.contains(&witness.name))
    }

    fn is_met_by(&self, has_cosigned: impl Fn(&Witness) -> bool) -> bool {
        let mut met = Vec::<bool>::new();
        for (_, rule) in &self.names {
            met.push(match rule {
                Rule::Witness(index) => has_cosigned(&self.witnesses[*index]),
                Rule::Ignored => false,
                Rule::Group { needed, members } => {
                    members.iter().filter(|&&member| met[member]).count() >= *needed
                }
            });
        }
        self.quorum.is_none_or(|quorum| met[quorum])
    }

    fn index(&self, name: &str) -> Result<usize, Malformed> {
        let index = self.names.iter().position(|(known, _)| known == name);
        index.ok_or_else(|| malformed(format!("'{name}' is not defined above")))
    }

    fn define(&mut self, name: &str, rule: Rule) -> Result<(), Malformed> {
        if name == "none" || self.index(name).is_ok() {
            return Err(malformed(format!("the name '{name}' is taken")));
        }
        self.names.push((name.into(), rule));
        Ok(())
    }

    /// Notes a key of an unsupported type, and returns whether it is one.
    fn ignores(&mut self, key: &str) -> bool {
        UnsupportedKey::of(key).map(|key| self.ignored.push(key)).is_some()
    }

    fn log(&mut self, key: &str) -> Result<(), Malformed> {
        if self.ignores(key) {
            return Ok(());
        }
        let key: Verifier = key.parse()?;
        if self.logs.iter().any(|other| other.key == key.key) {
            return Err(malformed("two logs share a key"));
        }
        self.add_log(key)
    }

    fn witness(&mut self, name: &str, key: &str, url: Option<&str>) -> Result<(), Malformed> {
        if self.ignores(key) {
            return self.define(name, Rule::Ignored);
        }
        let key: Verifier = key.parse()?;
        if key.purpose != Purpose::Witness {
            return Err(malformed("a witness needs a cosigning key (type 04)"));
        }
        if self.witnesses.iter().any(|other| other.key.key == key.key) {
            return Err(malformed("two witnesses share a key"));
        }
        self.define(name, Rule::Witness(self.witnesses.len()))?;
        let url = url.map(crate::net::parse_url).transpose().map_err(malformed)?;
        self.witnesses.push(Witness { name: name.into(), key, url });
        Ok(())
    }

    fn set_quorum(&mut self, name: &str) -> Result<(), Malformed> {
        if name != "none" {
            self.quorum = Some(self.index(name)?);
        }
        Ok(())
    }

    fn group(&mut self, name: &str, needed: &str, names: &[&str]) -> Result<(), Malformed> {
        let mut members = Vec::new();
        for member in names {
            let index = self.index(member)?;
            let has_it = |(_, rule): &(_, Rule)| matches!(rule, Rule::Group { members, .. } if members.contains(&index));
            if members.contains(&index) || self.names.iter().any(has_it) {
                return Err(malformed(format!("'{member}' is in a group already")));
            }
            members.push(index);
        }
        let needed = match needed {
            "any" => Some(1),
            "all" => Some(members.len()),
            number => decimal(number).and_then(|number| usize::try_from(number).ok()),
        };
        let needed = needed.filter(|needed| (1..=members.len()).contains(needed));
        let needed =
            needed.ok_or_else(|| malformed("a group needs any, all, or from 1 to all of its members"))?;
        self.define(name, Rule::Group { needed, members })
    }
}

impl FromStr for Policy {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let mut policy = Self::default();
        let mut has_quorum = false;
        for (line, number) in text.lines().zip(1..) {
            let fields: Vec<_> = line.split([' ', '\t']).filter(|field| !field.is_empty()).collect();
            let outcome = match fields[..] {
                [] => Ok(()),
                [first, ..] if first.starts_with('#') => Ok(()),
                ["log", key] | ["log", key, _] => policy.log(key),
                ["witness", name, key, ref url @ ..] if url.len() < 2 => {
                    policy.witness(name, key, url.first().copied())
                }
                ["group", name, needed, ref members @ ..] => policy.group(name, needed, members),
                ["quorum", _] if has_quorum => Err(malformed("there is a quorum already")),
                ["quorum", name] => {
                    has_quorum = true;
                    policy.set_quorum(name)
                }
                _ => Err(malformed(
                    "expected 'log VKEY', 'witness NAME VKEY [URL]', 'group NAME K MEMBER…' or 'quorum NAME'",
                )),
            };
            outcome.map_err(|error| malformed(format!("line {number}: {error}")))?;
        }
        if !has_quorum {
            return Err(malformed("it has no quorum line; add 'quorum NAME' or 'quorum none'"));
        }
        if !policy.is_met_by(|_| true) {
            let ignored: Vec<_> = policy.ignored.iter().map(ToString::to_string).collect();
            return Err(malformed(format!(
                "its quorum needs a witness that cannot be checked: {}; list that witness's Ed25519 key",
                ignored.join("; ")
            )));
        }
        Ok(policy)
    }
}
