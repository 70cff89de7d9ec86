//! One request of the C2SP tlog-witness protocol.

use std::time::Duration;

use http::Uri;

use super::note::{Checkpoint, SignatureLine};
use super::policy::Witness;
use super::syntax::{decimal, encode};
use crate::format::merkle::Hash;
use crate::net;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum WitnessReply {
    /// A cosignature that verifies, and its time in seconds since 1970.
    Cosigned(SignatureLine, u64),
    /// The newest tree that the witness has seen has this size, not the one that our proof starts from.
    HasSize(u64),
    /// Our tree does not extend the one that the witness has seen.
    Inconsistent,
    /// No usable reply came, for this reason.
    NoAnswer(String),
}

/// Asks a witness to cosign a checkpoint. `proof` shows that it extends the witness's tree of `old` leaves.
///
/// If `old` is the checkpoint's own size, the witness learns nothing new. A verifier uses that to ask whether the
/// checkpoint is still the newest.
pub fn submit(witness: &Witness, old: u64, proof: &[Hash], checkpoint: &Checkpoint) -> WitnessReply {
    let Some(url) = &witness.url else {
        return WitnessReply::NoAnswer("the policy gives no URL for it".into());
    };
    let hashes: String = proof.iter().map(|hash| encode(hash) + "\n").collect();
    let no_answer = |why: &str| WitnessReply::NoAnswer(why.into());
    match post(url, &format!("old {old}\n{hashes}\n{checkpoint}")) {
        Err(why) => WitnessReply::NoAnswer(why),
        Ok((200, body)) => {
            let mut own =
                body.lines().filter_map(SignatureLine::parse).filter(|line| line.claims(&witness.key));
            let valid = own.find_map(|line| {
                Some((checkpoint.check(&line, &witness.key).filter(|&time| time > 0)?, line))
            });
            valid.map_or_else(
                || no_answer("its reply is not signed by the key in the policy"),
                |(time, line)| WitnessReply::Cosigned(line, time),
            )
        }
        // Older witnesses refuse another root in this way.
        Ok((409, body)) if body.trim().is_empty() => WitnessReply::Inconsistent,
        Ok((409, body)) => match decimal(body.trim_end()) {
            // Before 422 was defined for it, this was how a witness said "same size, other root".
            Some(size) if size == old => WitnessReply::Inconsistent,
            Some(size) => WitnessReply::HasSize(size),
            None => no_answer("its 409 names no size"),
        },
        Ok((422, _)) => WitnessReply::Inconsistent,
        Ok((status @ (403 | 404), _)) => WitnessReply::NoAnswer(format!(
            "it answered {status}; have its operator register this origin and key"
        )),
        Ok((status, _)) => WitnessReply::NoAnswer(format!("it answered {status}")),
    }
}

/// Returns the status and the body of the witness's response, or why there is none.
#[cfg(feature = "network")]
fn post(url: &Uri, request: &str) -> Result<(u16, String), String> {
    use net::fetch::{Blocking, Fetcher};

    let route = format!("{}/add-checkpoint", url.to_string().trim_end_matches('/'));
    let request = http::Request::post(route).body(request.into()).map_err(|error| error.to_string())?;
    let fetch = || Blocking::new()?.run(Fetcher::new(url, TIMEOUT)?.fetch(request));
    let response = fetch().map_err(|error| format!("it is out of reach ({error})"))?;
    Ok((response.status().as_u16(), String::from_utf8_lossy(response.body()).into_owned()))
}

#[cfg(not(feature = "network"))]
fn post(_: &Uri, _: &str) -> Result<(u16, String), String> {
    Err(net::NoNetwork.to_string())
}

/// Runs `ask` for each witness, all at once, so that a slow one delays no other.
pub fn ask_all<T: Send>(witnesses: &[Witness], ask: impl Fn(&Witness) -> T + Sync) -> Vec<(&Witness, T)> {
    std::thread::scope(|scope| {
        let asked: Vec<_> = witnesses.iter().map(|witness| (witness, scope.spawn(|| ask(witness)))).collect();
        asked.into_iter().filter_map(|(witness, thread)| Some((witness, thread.join().ok()?))).collect()
    })
}
