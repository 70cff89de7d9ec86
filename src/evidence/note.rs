//! A checkpoint: a tree's size and root under a log's name, in a C2SP signed note.

use std::fmt;
use std::str::FromStr;

use super::keys::{Purpose, Signer, Verifier, check_name};
use super::syntax::{Malformed, decimal, decode, decode_hash, encode, malformed};
use crate::format::merkle::{Edge, Hash};

const MAX_SIGNATURES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Hash,
    /// What is signed: those three lines, and any that another log adds.
    text: String,
    signatures: Vec<SignatureLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignatureLine {
    name: String,
    /// The key's id, then the signature.
    bytes: Vec<u8>,
}

/// What a checkpoint holds from one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signed {
    No,
    /// A line names the key and does not verify. The format then has the whole note rejected.
    Forged,
    /// With the time of a cosignature, in seconds since 1970.
    Yes(u64),
}

impl SignatureLine {
    pub fn parse(line: &str) -> Option<Self> {
        let (name, bytes) =
            line.strip_prefix("— ")?.split_once(' ').filter(|(name, _)| check_name(name).is_ok())?;
        Some(Self { name: name.into(), bytes: decode(bytes).filter(|bytes| bytes.len() > 4)? })
    }

    fn is_by_same_key(&self, other: &Self) -> bool {
        self.name == other.name && self.bytes[..4] == other.bytes[..4]
    }

    /// Whether the line names this key. That does not yet say that it verifies.
    pub fn claims(&self, key: &Verifier) -> bool {
        self.name == key.name && self.bytes[..4] == key.id()
    }
}

impl Checkpoint {
    pub fn sign(tree: &Edge, signer: &Signer) -> Self {
        Self::sign_as(signer.verifier.name.clone(), tree, "", signer)
    }

    /// `extension` is whole lines that follow the root, and are signed with it.
    pub(super) fn sign_as(origin: String, tree: &Edge, extension: &str, signer: &Signer) -> Self {
        let (size, root) = (tree.size(), tree.root());
        let text = format!("{origin}\n{size}\n{}\n{extension}", encode(root));
        let mut checkpoint = Self { origin, size, root, text, signatures: Vec::new() };
        checkpoint.add_signature(signer);
        checkpoint
    }

    pub fn add_signature(&mut self, signer: &Signer) {
        let bytes = [&signer.verifier.id()[..], &signer.sign(self.text.as_bytes())].concat();
        self.add(SignatureLine { name: signer.verifier.name.clone(), bytes });
    }

    /// The value of the extension line `NAME VALUE`.
    pub(super) fn extension(&self, name: &str) -> Option<&str> {
        self.text.lines().skip(3).find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    /// Whether the origin is the key's name, or that of a log which the key signs as a collector.
    pub(super) fn has_origin_of(&self, key: &Verifier) -> bool {
        self.origin
            .strip_prefix(&key.name)
            .is_some_and(|rest| rest.is_empty() || (rest.starts_with('/') && self.is_collectors()))
    }

    /// Whether a collector has made it for a machine's log. Witnesses see only that collector's roster.
    pub(super) fn is_collectors(&self) -> bool {
        self.extension("machine").is_some()
    }

    pub fn signed_by(&self, key: &Verifier) -> Signed {
        let lines = self.signatures.iter().filter(|line| line.claims(key));
        let checked: Option<Vec<_>> = lines.map(|line| self.check(line, key)).collect();
        checked.map_or(Signed::Forged, |times| times.into_iter().max().map_or(Signed::No, Signed::Yes))
    }

    /// Verifies a signature line. Returns the time of a cosignature, 0 for a log's own signature, and `None` if it fails.
    pub fn check(&self, line: &SignatureLine, key: &Verifier) -> Option<u64> {
        let signature = &line.bytes[4..];
        if key.purpose == Purpose::Log {
            return key.accepts(self.text.as_bytes(), signature).then_some(0);
        }
        let (time, signature) = signature.split_first_chunk()?;
        let time = Some(u64::from_be_bytes(*time)).filter(|&time| time <= i64::MAX as u64)?;
        key.accepts(format!("cosignature/v1\ntime {time}\n{}", self.text).as_bytes(), signature)
            .then_some(time)
    }

    /// Adds a signature, in place of any by the same key.
    pub fn add(&mut self, line: SignatureLine) {
        self.signatures.retain(|other| !other.is_by_same_key(&line));
        self.signatures.push(line);
    }

    /// Keeps the signatures of an earlier note of the same text too.
    pub fn with_signatures_of(&self, earlier: Option<Self>) -> Self {
        let mut merged = earlier.filter(|earlier| earlier.text == self.text).unwrap_or_else(|| self.clone());
        for line in &self.signatures {
            merged.add(line.clone());
        }
        merged
    }

    /// Whether the note has a line under another name than its log's.
    pub fn is_cosigned(&self) -> bool {
        !self.is_collectors() && self.signatures.iter().any(|line| line.name != self.origin)
    }

    /// Whether the note has a line from each key that `other` has one from.
    pub fn names_all_signers_of(&self, other: &Self) -> bool {
        other.signatures.iter().all(|theirs| self.signatures.iter().any(|own| own.is_by_same_key(theirs)))
    }

    /// A copy with only `key`'s signatures, to send to a witness.
    pub fn only(&self, key: &Verifier) -> Self {
        let signatures = self.signatures.iter().filter(|line| line.claims(key)).cloned().collect();
        Self { signatures, ..self.clone() }
    }
}

impl FromStr for Checkpoint {
    type Err = Malformed;

    fn from_str(note: &str) -> Result<Self, Malformed> {
        if note.contains(|char: char| char < ' ' && char != '\n') {
            return Err(malformed("it holds a control character"));
        }
        let parts = note.trim_end_matches('\n').rsplit_once("\n\n");
        let (text, lines) = parts.ok_or_else(|| malformed("it has no signature"))?;
        let signatures: Option<Vec<_>> = lines.split('\n').map(SignatureLine::parse).collect();
        let signatures = signatures
            .filter(|all| all.len() <= MAX_SIGNATURES)
            .ok_or_else(|| malformed("a signature line is damaged"))?;
        let head = || match text.split('\n').collect::<Vec<_>>()[..] {
            ref lines if lines.contains(&"") => None,
            [origin, size, root, ..] => Some((origin.into(), decimal(size)?, decode_hash(root)?)),
            _ => None,
        };
        let (origin, size, root) =
            head().ok_or_else(|| malformed("its first lines are not an origin, a size and a root"))?;
        Ok(Self { origin, size, root, text: format!("{text}\n"), signatures })
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        for line in &self.signatures {
            writeln!(f, "— {} {}", line.name, encode(&line.bytes))?;
        }
        Ok(())
    }
}
