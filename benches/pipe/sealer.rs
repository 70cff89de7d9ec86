//! Seals payloads as `docs/formats/sealed.md` says, for a log that is written without a recorder.
#![expect(
    deprecated,
    reason = "a classic key is the quicker one to open with, and so the harder to be faster with"
)]

use std::collections::HashSet;
use std::io::Write;

use age::secrecy::ExposeSecret;
use age_core::format::{FileKey, Stanza};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub struct Sealer(age::x25519::Identity);

struct Header(String, age::x25519::Recipient);

impl age::Recipient for Header {
    fn wrap_file_key(&self, key: &FileKey) -> Result<(Vec<Stanza>, HashSet<String>), age::EncryptError> {
        let index = Stanza { tag: "arcaeon-index".into(), args: vec![self.0.clone()], body: Vec::new() };
        Ok(([index].into_iter().chain(self.1.wrap_file_key(key)?.0).collect(), HashSet::new()))
    }
}

impl Sealer {
    pub fn new() -> Self {
        Self(age::x25519::Identity::generate())
    }

    pub fn identity(&self) -> String {
        self.0.to_string().expose_secret().into()
    }

    /// Appends one frame with these payloads to a side file, and returns their sealed digests.
    pub fn seal(&self, payloads: &[Value], side_file: &mut Vec<u8>) -> Vec<String> {
        let mut text = format!("{}\n", json!({"recipients": [self.0.to_public().to_string()]}));
        let mut add_record = |payload: &Value| {
            let (key, payload) = (rand::random::<[u8; 32]>(), payload.to_string());
            let plain = format!("sha256:json-c14n:v1:{}", hex::encode(Sha256::digest(&payload)));
            let value = hex::encode(
                Hmac::<Sha256>::new_from_slice(&key).unwrap().chain_update(plain).finalize().into_bytes(),
            );
            let head = json!({"digest": digest(&value), "key": hex::encode(key), "length": payload.len()});
            text += &format!("{head}\n{payload}\n");
            value
        };
        let values: Vec<_> = payloads.iter().map(&mut add_record).collect();
        let header =
            Header(Vec::from_iter(values.iter().map(|value| &value[..16])).join(","), self.0.to_public());
        let encryptor =
            age::Encryptor::with_recipients([&header as &dyn age::Recipient].into_iter()).unwrap();
        let mut stream = encryptor.wrap_output(Vec::new()).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        let frame = stream.finish().unwrap();
        side_file.extend((frame.len() as u64).to_be_bytes().into_iter().chain(frame));
        values.iter().map(|value| digest(value)).collect()
    }
}

pub fn digest(value: &str) -> String {
    format!("hmac-sha256:json-c14n:v1:{value}")
}
