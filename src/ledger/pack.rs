//! The files of a pack, and the list of their hashes.
//!
//! That list catches any change that was not meant to deceive. Anybody can make it again, so only the checkpoint is evidence.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::names;
use crate::format::pack::{Manifest, ManifestError};
use crate::json::strip_bom;
use crate::os::{files, text};

pub const ROWS: &str = "rows.jsonl";
pub const MANIFEST: &str = "pack.json";
pub const README: &str = "README.txt";
pub const PAGE: &str = "report.html";
const SUMS: &str = "SHA256SUMS";

/// Whether `path` is the file of rows in a pack.
pub fn is_rows(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == ROWS) && path.with_file_name(MANIFEST).exists()
}

#[derive(Debug, thiserror::Error)]
pub enum UnusableManifest {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Text(#[from] ManifestError),
}

pub fn read_manifest(rows: &Path) -> Result<Manifest, UnusableManifest> {
    Ok(Manifest::parse(&read_text(&rows.with_file_name(MANIFEST))?)?)
}

fn read_text(path: &Path) -> io::Result<String> {
    Ok(text::decode(&fs::read(path)?).map_err(io::Error::other)?.text)
}

/// Each file of the pack that is there, by its name in the list, with its hash. Other files in the folder are left out.
fn hashes(folder: &Path) -> io::Result<BTreeMap<String, String>> {
    let rows = Path::new(ROWS);
    let mut hashes = BTreeMap::new();
    for name in [rows, &names::checkpoint(rows), MANIFEST.as_ref(), README.as_ref(), PAGE.as_ref()] {
        if folder.join(name).is_file() {
            hashes.insert(name.display().to_string(), hash(&folder.join(name), true)?);
        }
    }
    let sealed = names::sealed_folder(rows);
    for path in files::list(&folder.join(&sealed)) {
        if names::session_of_side_file(&path).is_some() && path.is_file() {
            let name = format!("{}/{}", sealed.display(), path.file_name().unwrap_or_default().display());
            hashes.insert(name, hash(&path, false)?);
        }
    }
    Ok(hashes)
}

/// Text is hashed as it was written, with LF and no BOM, so that a pack which went through Windows still holds.
fn hash(path: &Path, is_text: bool) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(256 << 10, File::open(path)?);
    let mut hash = Sha256::new();
    let mut line = Vec::new();
    let mut is_first = true;
    while reader.read_until(b'\n', &mut line)? > 0 {
        let bytes = if is_text && std::mem::take(&mut is_first) { strip_bom(&line) } else { &line };
        match bytes.strip_suffix(b"\r\n").filter(|_| is_text) {
            Some(content) => [content, b"\n"].into_iter().for_each(|part| hash.update(part)),
            None => hash.update(bytes),
        }
        line.clear();
    }
    Ok(hex::encode(hash.finalize()))
}

fn sums_line((name, hash): (&String, &String)) -> String {
    format!("{hash}  {name}")
}

/// Lists the pack's files as `sha256sum` would.
pub fn write_sums(folder: &Path) -> io::Result<()> {
    let text: String = hashes(folder)?.iter().map(|file| sums_line(file) + "\n").collect();
    files::replace(&folder.join(SUMS), text.as_bytes(), None)
}

/// The first difference between a pack's files and its list of them, in words.
pub fn check_sums(rows: &Path) -> io::Result<Option<String>> {
    let folder: PathBuf = files::folder(rows).into();
    let Some(listed) = files::if_found(read_text(&folder.join(SUMS)))? else {
        return Ok(Some(format!("{SUMS} is missing")));
    };
    let found = hashes(&folder)?;
    let mut unmatched: Vec<_> = listed.lines().collect();
    for file in &found {
        let Some(at) = unmatched.iter().position(|line| *line == sums_line(file)) else {
            return Ok(Some(format!("{} is not as {SUMS} lists it", file.0)));
        };
        unmatched.remove(at);
    }
    Ok(unmatched.first().map(|line| match line.split_once("  ") {
        Some((_, name)) if !found.contains_key(name) => {
            format!("{name:.200} is listed in {SUMS}, and is not there")
        }
        _ => format!("{SUMS} has a line that lists no further file"),
    }))
}
