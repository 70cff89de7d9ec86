//! Posts spans to `--endpoint`, and tells the user how that goes.

use std::time::Duration;

use http::Uri;

use crate::cli::outcome::{CommandResult, Exit, Failure};
use crate::cli::stderr::warn;
use crate::english::counted;
use crate::output::otlp::{Batch, Endpoint, SendError};

/// During an outage, the pause between two rounds of attempts.
const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

pub struct Receiver {
    endpoint: Endpoint,
    outlasts_outages: bool,
    sent: u64,
}

impl Receiver {
    pub fn new(url: &Uri, outlasts_outages: bool) -> Result<Self, Failure> {
        Ok(Self { endpoint: Endpoint::new(url).map_err(Failure::could_not_look)?, outlasts_outages, sent: 0 })
    }

    pub fn post(&mut self, batch: Batch) -> Result<(), Failure> {
        let (len, rejected) = (batch.len as u64, self.endpoint.rejected);
        let request = batch.into_request();
        let mut is_out = false;
        let remark = loop {
            let error = match self.endpoint.send(&request) {
                Ok(remark) => break remark,
                Err(error) => error,
            };
            let Some(cause) = error.outage().filter(|_| self.outlasts_outages) else {
                return Err(self.failure(&error));
            };
            if !std::mem::replace(&mut is_out, true) {
                warn(format_args!(
                    "the receiver takes no spans ({cause}); they wait in the ledger until it does"
                ));
            }
            std::thread::sleep(OUTAGE_PAUSE);
        };
        if is_out {
            warn("the receiver takes spans again");
        }
        if self.outlasts_outages && self.endpoint.rejected > rejected {
            warn(rejection(self.endpoint.rejected - rejected, len));
        }
        if let Some(remark) = remark {
            warn(format_args!("the receiver says: {remark}"));
        }
        self.sent += len;
        Ok(())
    }

    fn failure(&self, error: &SendError) -> Failure {
        let exit = if matches!(error, SendError::Unreachable(_)) { Exit::CouldNotLook } else { Exit::Bad };
        Failure::new(exit, format_args!("after {}, {error}", counted(self.sent, "span")))
    }

    pub fn judge(&self) -> CommandResult {
        if self.endpoint.rejected > 0 {
            return Err(Failure::bad(rejection(self.endpoint.rejected, self.sent)));
        }
        warn(format_args!("sent {}", counted(self.sent, "span")));
        Ok(Exit::Good)
    }
}

fn rejection(rejected: u64, of: u64) -> String {
    format!("the receiver rejected {rejected} of {}; see its own log", counted(of, "span"))
}
