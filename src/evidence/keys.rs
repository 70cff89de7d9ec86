//! Ed25519 keys in the text forms of C2SP signed notes.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use rand::TryRng;
use rand::rngs::{SysError, SysRng};
use sha2::{Digest, Sha256};

use super::syntax::{Malformed, decode, encode, malformed};

/// What a key signs. The number is the type byte in the key's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Log = 1,
    Witness = 4,
}

/// A public key with its name: a vkey.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verifier {
    pub name: String,
    pub purpose: Purpose,
    pub(super) key: VerifyingKey,
}

pub struct Signer {
    pub verifier: Verifier,
    key: SigningKey,
}

pub(super) fn check_name(name: &str) -> Result<(), Malformed> {
    let is_bad = name.is_empty()
        || name.contains(|char: char| char == '+' || char.is_whitespace() || char.is_control());
    if is_bad {
        Err(malformed("a key's name has no spaces and no +, as in example.com/agent-7"))
    } else {
        Ok(())
    }
}

/// The name, the id, the type and the key of `name+id+base64`.
fn parts(text: &str) -> Option<(&str, &str, u8, Vec<u8>)> {
    let (name, rest) = text.split_once('+').filter(|(name, _)| check_name(name).is_ok())?;
    let (id, key) = rest.split_once('+')?;
    let bytes = decode(key)?;
    let (&kind, key) = bytes.split_first()?;
    Some((name, id, kind, key.into()))
}

impl Purpose {
    fn of(kind: u8) -> Option<Self> {
        [Self::Log, Self::Witness].into_iter().find(|&purpose| purpose as u8 == kind)
    }
}

/// A verifier key of a type that this program cannot check.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the key '{name}' has type {kind:02x}, and only Ed25519 keys (types 01 and 04) are supported")]
pub struct UnsupportedKey {
    name: String,
    kind: u8,
}

impl UnsupportedKey {
    /// `None` for a key of a known type, and for text that is no key at all.
    pub(super) fn of(text: &str) -> Option<Self> {
        let (name, _, kind, _) = parts(text.trim())?;
        Purpose::of(kind).is_none().then(|| Self { name: name.into(), kind })
    }
}

impl Verifier {
    pub fn id(&self) -> [u8; 4] {
        let hash = Sha256::new_with_prefix(&self.name)
            .chain_update([b'\n', self.purpose as u8])
            .chain_update(self.key)
            .finalize();
        [hash[0], hash[1], hash[2], hash[3]]
    }

    /// `NAME+ID`, as the key's own text begins.
    pub fn fingerprint(&self) -> String {
        format!("{}+{}", self.name, hex::encode(self.id()))
    }

    pub(super) fn accepts(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|signature| self.key.verify_strict(message, &signature).is_ok())
    }

    /// `NAME+ID+KEY`, for the public key or the private one.
    fn spell(&self, key: &[u8; 32]) -> String {
        format!("{}+{}", self.fingerprint(), encode([&[self.purpose as u8][..], key].concat()))
    }

    fn check_id(&self, id: &str) -> Result<(), Malformed> {
        if hex::encode(self.id()) == id {
            Ok(())
        } else {
            Err(malformed("the key's id does not match its name and value; copy it again"))
        }
    }
}

impl FromStr for Verifier {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let unlike = || malformed("a verifier key is NAME+ID+KEY, as keygen prints it");
        let (name, id, kind, key) = parts(text.trim()).ok_or_else(unlike)?;
        let purpose = Purpose::of(kind)
            .ok_or_else(|| malformed(UnsupportedKey { name: name.into(), kind }.to_string()))?;
        let key = key.try_into().map_err(|_| unlike())?;
        let key = VerifyingKey::from_bytes(&key).map_err(|_| unlike())?;
        let verifier = Self { name: name.into(), purpose, key };
        verifier.check_id(id)?;
        Ok(verifier)
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(self.key.as_bytes()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum KeygenError {
    #[error(transparent)]
    BadName(#[from] Malformed),
    #[error("{0}")]
    NoRandomness(SysError),
}

impl Signer {
    pub fn generate(origin: &str) -> Result<Self, KeygenError> {
        let mut seed = [0; 32];
        SysRng.try_fill_bytes(&mut seed).map_err(KeygenError::NoRandomness)?;
        Ok(Self::from_seed(origin, &seed)?)
    }

    pub(super) fn from_seed(origin: &str, seed: &[u8; 32]) -> Result<Self, Malformed> {
        check_name(origin)?;
        let key = SigningKey::from_bytes(seed);
        let verifier = Verifier { name: origin.into(), purpose: Purpose::Log, key: key.verifying_key() };
        Ok(Self { verifier, key })
    }

    /// The form that Go's `note` package reads.
    pub fn private_text(&self) -> String {
        format!("PRIVATE+KEY+{}", self.verifier.spell(self.key.as_bytes()))
    }

    pub(super) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.key.sign(message).to_bytes()
    }
}

impl FromStr for Signer {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let found = text.trim().strip_prefix("PRIVATE+KEY+").and_then(parts);
        let found = found.filter(|(_, _, kind, _)| *kind == Purpose::Log as u8);
        let unlike = || malformed("it is no private key; make one with keygen");
        let (name, id, _, seed) = found.ok_or_else(unlike)?;
        let seed = seed.try_into().map_err(|_| unlike())?;
        let signer = Self::from_seed(name, &seed)?;
        signer.verifier.check_id(id)?;
        Ok(signer)
    }
}
