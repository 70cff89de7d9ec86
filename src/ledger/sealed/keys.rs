//! The age keys: recipients, to which a recorder seals, and identities, with which a reader opens.

use std::fmt;
use std::sync::Arc;

use age::secrecy::{ExposeSecret, SecretString};

/// A new post-quantum identity: the text of its file, as `age-keygen` lays it out, and its recipient.
pub fn generate() -> (SecretString, String) {
    let identity = age::pq::Identity::generate();
    laid_out(&identity.to_string(), identity.to_public().to_string())
}

/// A new X25519 identity, in the form that [`generate`] gives. The frames that are sealed to it have far smaller headers.
pub fn generate_classic() -> (SecretString, String) {
    #[expect(
        deprecated,
        reason = "a post-quantum key buys nothing while it lies on the same disk as its payloads"
    )]
    let identity = age::x25519::Identity::generate();
    laid_out(&identity.to_string(), identity.to_public().to_string())
}

fn laid_out(identity: &SecretString, recipient: String) -> (SecretString, String) {
    (format!("# public key: {recipient}\n{}\n", identity.expose_secret()).into(), recipient)
}

/// The recipient of each private key in the text of an identity file.
pub fn recipients_of(identity_file: &str) -> Vec<String> {
    let recipient = |line: &str| {
        let post_quantum = line.parse().map(|key: age::pq::Identity| key.to_public().to_string());
        post_quantum
            .ok()
            .or_else(|| Some(line.parse::<age::x25519::Identity>().ok()?.to_public().to_string()))
    };
    identity_file.lines().map(str::trim).filter_map(recipient).collect()
}

/// No message repeats the value, since it may be a private key.
#[derive(Debug, thiserror::Error)]
pub enum BadRecipient {
    #[error("that is a private key; give its recipient, which starts with age1")]
    Private,
    #[error(
        "that is no whole age recipient; give the age1… text that `keygen --seal` or `age-keygen` printed"
    )]
    Malformed,
    #[error("a classic recipient would undo a post-quantum one; give only one kind")]
    Mixed,
}

/// The public keys that a session's payloads are sealed to.
#[derive(Clone)]
pub struct Recipients {
    pub texts: Vec<String>,
    pub(super) keys: Vec<Arc<dyn age::Recipient + Send + Sync>>,
}

impl Recipients {
    pub fn parse(texts: &[String]) -> Result<Self, BadRecipient> {
        let texts: Vec<_> = texts.iter().map(|text| text.trim().to_owned()).collect();
        let keys = texts.iter().map(|text| parse_recipient(text)).collect::<Result<_, _>>()?;
        let post_quantum = texts.iter().filter(|text| text.starts_with("age1pq1")).count();
        if post_quantum != 0 && post_quantum != texts.len() {
            return Err(BadRecipient::Mixed);
        }
        Ok(Self { texts, keys })
    }
}

impl fmt::Debug for Recipients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.texts.fmt(f)
    }
}

#[expect(deprecated, reason = "classic keys are what most users of age have")]
fn parse_recipient(text: &str) -> Result<Arc<dyn age::Recipient + Send + Sync>, BadRecipient> {
    if let Ok(key) = text.parse::<age::pq::Recipient>() {
        Ok(Arc::new(key))
    } else if let Ok(key) = text.parse::<age::x25519::Recipient>() {
        Ok(Arc::new(key))
    } else if text.contains("AGE-SECRET-KEY") {
        Err(BadRecipient::Private)
    } else {
        Err(BadRecipient::Malformed)
    }
}

/// The message does not repeat the text, since most of it may be a private key.
#[derive(Debug, thiserror::Error)]
pub enum BadIdentity {
    #[error("it holds a recipient, which cannot open anything; give the file that `keygen --seal` wrote")]
    Public,
    #[error("it is protected by a passphrase; give it decrypted, as in --identity <(age -d FILE)")]
    Encrypted,
    #[error("it is no age identity; give a file that `keygen --seal` or `age-keygen` wrote")]
    Malformed,
}

/// The private keys that a reader was given.
#[derive(Clone, Default)]
pub struct Identities(pub(super) Vec<Arc<dyn age::Identity + Send + Sync>>);

impl Identities {
    /// Adds the keys in the text of an identity file.
    pub fn add(&mut self, text: &str) -> Result<(), BadIdentity> {
        let lines = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        let file = age::IdentityFile::from_buffer(lines.as_bytes()).ok();
        match file.and_then(|file| file.into_identities().ok()) {
            Some(keys) if !keys.is_empty() => {
                self.0.extend(keys.into_iter().map(Arc::from));
                Ok(())
            }
            _ if lines.starts_with("age1") => Err(BadIdentity::Public),
            _ if lines.starts_with("age-encryption.org") || lines.contains("AGE ENCRYPTED FILE") => {
                Err(BadIdentity::Encrypted)
            }
            _ => Err(BadIdentity::Malformed),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
