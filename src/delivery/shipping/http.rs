//! The link to a collector over HTTP. It enrols the machine when the collector does not know it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use http::{StatusCode, header};

use super::credential::Credential;
use super::error::ShipError;
use super::link::Link;
use crate::evidence;
use crate::format::MachineName;
use crate::format::shipment::{
    ENROL_ROUTE, EnrolRequest, LARGEST_BODY, PART_HEADER, Reply, SHIP_ROUTE, credential_digest,
};
use crate::net::Destination;
use crate::net::fetch::{Blocking, FetchError, Fetcher};
use crate::recorder::defaults::Shipping;

const TIMEOUT: Duration = Duration::from_secs(10);
/// A request gets a second more for each so many bytes, so that a slow uplink gets through.
const BYTES_A_SECOND: usize = 10 << 10;
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(250);

pub struct HttpLink {
    url: String,
    credential: Credential,
    token: Option<PathBuf>,
    /// For how long a request is tried again while the collector is unavailable.
    retries_for: Duration,
    fetcher: Fetcher,
    runtime: Blocking,
}

impl HttpLink {
    pub fn new(shipping: &Shipping, retries_for: Duration) -> Result<Self, ShipError> {
        let mut destination = Destination::by_environment(shipping.url.clone());
        destination.roots.extend(shipping.ca.clone());
        let unusable = |error| ShipError::Refused(format!("no connection can be made: {error}"));
        Ok(Self {
            url: shipping.collector(),
            credential: Credential::for_name(shipping.machine.as_ref())?,
            token: shipping.token.clone(),
            retries_for,
            fetcher: Fetcher::to(&destination, TIMEOUT, None).map_err(unusable)?,
            runtime: Blocking::new().map_err(unusable)?,
        })
    }

    pub fn machine(&self) -> &MachineName {
        &self.credential.machine
    }

    fn ship(&mut self, part: Option<String>, body: &[u8]) -> Result<Reply, ShipError> {
        let secret = self.credential.secret.clone();
        let mut answer = self.post(SHIP_ROUTE, &secret, part.as_deref(), body)?;
        if matches!(answer, Err((StatusCode::UNAUTHORIZED, _))) {
            self.enrol()?;
            answer = self.post(SHIP_ROUTE, &secret, part.as_deref(), body)?;
        }
        answer.map_err(|(status, text)| {
            ShipError::Refused(match status {
                StatusCode::FORBIDDEN => format!(
                    "the collector says: {text}. If its owner agrees, delete {}, and the machine enrols again",
                    self.credential.path.display()
                ),
                _ => self.unexpected(status, &text),
            })
        })
    }

    fn enrol(&mut self) -> Result<(), ShipError> {
        let advice = "set `collector-token` to a copy of the collector's private/enrol.token";
        let path = self
            .token
            .clone()
            .ok_or_else(|| ShipError::Refused(format!("this machine is not enrolled; {advice}")))?;
        let token = evidence::read_text(&path).map_err(ShipError::at(&path))?;
        if !token.trim().bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(ShipError::Refused(format!("{} holds no enrolment token; {advice}", path.display())));
        }
        let Credential { machine, secret, .. } = &self.credential;
        let request = EnrolRequest { machine: machine.clone(), credential: credential_digest(secret) };
        match self.post(
            ENROL_ROUTE,
            token.trim(),
            None,
            &serde_json::to_vec(&request).expect("its keys are strings"),
        )? {
            Ok(_) => Ok(()),
            Err((StatusCode::FORBIDDEN, text)) => {
                Err(ShipError::Refused(format!("the collector says: {text}; {advice}")))
            }
            Err((status, text)) => Err(ShipError::Refused(self.unexpected(status, &text))),
        }
    }

    fn unexpected(&self, status: StatusCode, text: &str) -> String {
        format!(
            "{} answers {status} ({text}); check `collector` in the settings, and any proxy in front of it",
            self.url
        )
    }

    /// The reply, or else the status and the text of a refusal that trying again would not change.
    fn post(
        &mut self,
        route: &str,
        secret: &str,
        part: Option<&str>,
        body: &[u8],
    ) -> Result<Answer, ShipError> {
        let deadline = Instant::now() + self.retries_for;
        loop {
            match self.post_once(route, secret, part, body) {
                Err(ShipError::Unavailable(_, wait))
                    if Instant::now() + wait.max(BETWEEN_ATTEMPTS) < deadline =>
                {
                    std::thread::sleep(wait.max(BETWEEN_ATTEMPTS));
                }
                answer => return answer,
            }
        }
    }

    fn post_once(
        &mut self,
        route: &str,
        secret: &str,
        part: Option<&str>,
        body: &[u8],
    ) -> Result<Answer, ShipError> {
        let request = http::Request::post(format!("{}{route}", self.url))
            .header(header::AUTHORIZATION, format!("Bearer {secret}"));
        let request = part.into_iter().fold(request, |request, part| request.header(PART_HEADER, part));
        let request = request.body(body.to_vec()).map_err(|error| ShipError::Refused(error.to_string()))?;
        self.fetcher.timeout = TIMEOUT + Duration::from_secs((body.len() / BYTES_A_SECOND) as u64);
        let response = self.runtime.run(self.fetcher.fetch(request)).map_err(|error| match error {
            FetchError::Certificate(cause, _) => ShipError::Refused(format!(
                "the certificate of {} is not trusted ({cause}); set `collector-ca` to its root, or to itself if it is self-signed with CA:FALSE",
                self.url
            )),
            other => ShipError::Unavailable(format!("{}: {other}", self.url), Duration::ZERO),
        })?;
        let status = response.status();
        let text = || format!("{:.200}", String::from_utf8_lossy(response.body()).trim());
        if status.is_server_error()
            || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
        {
            let wait = response
                .headers()
                .get(header::RETRY_AFTER)
                .and_then(|seconds| seconds.to_str().ok()?.parse::<u16>().ok());
            return Err(ShipError::Unavailable(text(), Duration::from_secs(wait.unwrap_or(0).into())));
        }
        // A captive portal answers 200 too, and must not pass for an acknowledgement.
        let reply = serde_json::from_slice(response.body()).ok().filter(|_| status == StatusCode::OK);
        Ok(reply.ok_or_else(|| (status, text())))
    }
}

type Answer = Result<Reply, (StatusCode, String)>;

impl Link for HttpLink {
    fn send(&mut self, message: &[u8]) -> Result<Reply, ShipError> {
        let upload: u64 = rand::random();
        let mut reply = Reply::default();
        for (index, body) in message.chunks(LARGEST_BODY).enumerate() {
            let part = format!("{upload} {} {}", index * LARGEST_BODY, message.len());
            reply = self.ship((message.len() > LARGEST_BODY).then_some(part), body)?;
        }
        Ok(reply)
    }
}
