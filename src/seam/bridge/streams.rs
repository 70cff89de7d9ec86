//! Streams of server-sent events: reading one, resuming one, and the GET stream on which a server speaks unasked.

use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Response};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use super::exchange::Exchange;
use super::failure::Failure;
use super::link::Call;
use super::state::{Bridge, Session};
use crate::format::Reason;
use crate::net::pool::root_cause;
use crate::protocol::Unreadable;
use crate::protocol::http::{BodyReader, Coding, ContentType};
use crate::protocol::sse::{SseData, SseEvent};

/// The wait before reconnecting, unless the server names one. It doubles with each attempt that brings nothing.
const USUAL_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// A request fails after this many resumptions in a row that bring nothing.
const MOST_FRUITLESS: u32 = 4;
/// A stream that stays open this long counts as having brought something, since proxies cut quiet streams.
const LONG_LIVED: Duration = Duration::from_secs(10);
/// A message of which more bytes than this have come is long, and the rest of it is read in turn with other long ones.
const LONG_MESSAGE: usize = 32 << 10;
/// A long message gives up its turn if no more of it comes for this long, so that it holds up no other.
const STALLED: Duration = Duration::from_millis(250);

/// A response's body, with what is needed to resume it if it is a stream.
pub struct Body {
    bytes: Incoming,
    pub reader: BodyReader,
    pub is_stream: bool,
    pub place: StreamPosition,
    /// The URL in HTTP+SSE's `endpoint` event.
    pub endpoint: Option<Vec<u8>>,
    /// Held while a long message is being read.
    turn: Option<OwnedSemaphorePermit>,
}

/// How far a stream has come. It carries over from one connection to the next.
#[derive(Clone, Default)]
pub struct StreamPosition {
    last_event: Option<HeaderValue>,
    retry: Option<Duration>,
    fruitless: u32,
    /// No answer is awaited on it.
    is_background: bool,
}

impl StreamPosition {
    fn wait(&self) -> Duration {
        let asked = self.retry.unwrap_or(USUAL_RETRY);
        let backed_off = asked.max(USUAL_RETRY / 10).saturating_mul(1 << self.fruitless.min(10));
        if self.fruitless == 0 { asked } else { backed_off }.min(LONGEST_RETRY)
    }
}

impl Session {
    /// The headers that name this session.
    pub fn headers(&self) -> HeaderMap {
        let revision = self.revision.borrow().as_deref().and_then(|revision| revision.parse().ok());
        let named = [("mcp-session-id", self.id.borrow().clone()), ("mcp-protocol-version", revision)];
        named.into_iter().filter_map(|(name, value)| Some((HeaderName::from_static(name), value?))).collect()
    }
}

impl Bridge {
    pub fn body_of(&self, response: Response<Incoming>) -> Body {
        let value = |name| response.headers().get(name).map(HeaderValue::as_bytes);
        let content_type = ContentType::of(value(header::CONTENT_TYPE));
        Body {
            reader: BodyReader::new(content_type, Coding::of(value(header::CONTENT_ENCODING)), self.longest),
            is_stream: content_type == ContentType::EventStream,
            bytes: response.into_body(),
            place: StreamPosition::default(),
            endpoint: None,
            turn: None,
        }
    }

    /// Waits until there is room for the next piece of a body, and then for that piece.
    async fn next_frame(&self, body: &mut Body) -> Option<hyper::Result<Frame<Bytes>>> {
        if body.reader.held() <= LONG_MESSAGE {
            body.turn = None;
        } else if body.turn.is_none() {
            body.turn = self.long_messages.clone().acquire_owned().await.ok();
        }
        self.room().await;
        if body.turn.is_some() {
            match timeout(STALLED, body.bytes.frame()).await {
                Ok(frame) => return frame,
                Err(_) => body.turn = None,
            }
        }
        body.bytes.frame().await
    }

    /// Reads the next piece of a body, and delivers the events that it completes. Returns false at the body's end.
    /// If the future is dropped, nothing has been read.
    pub async fn read_some(
        &self,
        body: &mut Body,
        session: &Session,
        came: Option<&Exchange>,
    ) -> Result<bool, Failure> {
        let label = || self.link.upstream.label();
        let Some(frame) = self.next_frame(body).await else { return Ok(false) };
        let bytes = frame.map(|frame| frame.into_data().unwrap_or_default()).map_err(|error| {
            let cause = format!("the connection to {} broke: {}", label(), root_cause(&error));
            Failure::may_have_run(Reason::UpstreamDisconnected, cause)
        })?;
        let Body { reader, place, endpoint, .. } = body;
        let mut take = |event: SseEvent| {
            if let Some(id) = event.id {
                place.last_event = HeaderValue::from_bytes(id).ok().filter(|id| !id.is_empty());
            }
            place.retry = event.retry.map(Duration::from_millis).or(place.retry);
            match (event.kind, event.data) {
                (b"message", SseData::Text(text)) => match self.read_frame(text) {
                    Ok(incoming) => self.deliver(incoming, session, came),
                    Err(why) => {
                        self.drop_event(why, memchr::memmem::find(text, b"\"jsonrpc\"").is_some(), session)
                    }
                },
                (b"message", SseData::Oversize) => self.drop_event(Unreadable::TooLarge, true, session),
                (b"endpoint", SseData::Text(url)) => *endpoint = Some(url.trim_ascii().into()),
                _ => {}
            }
        };
        reader.feed(&bytes, &mut take).map(|()| true).map_err(|why| {
            let fault = match why {
                Unreadable::TooLarge => {
                    format!("is over {} bytes, which only --max-frame raises", self.longest)
                }
                Unreadable::Unparsed => "cannot be decompressed".into(),
            };
            self.count_dropped(why);
            Failure::may_have_run(Reason::NoAnswerInResponse, format!("the response of {} {fault}", label()))
        })
    }

    /// In HTTP+SSE, nothing else would ever end the request that a lost message answers. So the session is ended.
    fn drop_event(&self, why: Unreadable, may_be_answer: bool, session: &Session) {
        self.count_dropped(why);
        if may_be_answer && session.is_legacy() {
            let label = self.link.upstream.label();
            self.warn(format!("{label} sent a message that cannot be read, so its open requests fail"));
            session.end();
        }
    }

    /// Reads a body to its end.
    pub async fn read_all(
        &self,
        body: &mut Body,
        session: &Session,
        came: Option<&Exchange>,
    ) -> Result<(), Failure> {
        let mut read = Ok(true);
        while matches!(read, Ok(true)) {
            read = self.read_some(body, session, came).await;
        }
        // A stream that was cut in a long message may be kept while it is resumed.
        body.turn = None;
        read.map(drop)
    }

    /// Reads a POST's stream until its requests are settled. If it ends before that, it is resumed where it can be.
    pub async fn follow(
        self: &Rc<Self>,
        mut body: Body,
        session: &Rc<Session>,
        exchange: &Exchange,
    ) -> Result<(), Failure> {
        let mut resumed: Option<Resumed> = None;
        while !exchange.message.requests.is_empty() {
            let ended = tokio::select! {
                biased;
                () = exchange.settled() => break,
                ended = self.read_all(&mut body, session, Some(exchange)) => ended,
            };
            if exchange.is_settled() {
                return Ok(());
            }
            let failure = ended.err().unwrap_or_else(|| {
                let cause = format!("{} ended its stream before the answer", self.link.upstream.label());
                Failure::may_have_run(Reason::StreamEnded, cause)
            });
            let mut place = body.place;
            if let Some(resumed) = resumed {
                resumed.judge(&mut place);
            }
            let can_resume = place.last_event.is_some() && exchange.message.revision.is_none();
            let reopened = if can_resume { self.reopen(session, place, MOST_FRUITLESS).await } else { None };
            body = reopened.ok_or(failure)?;
            resumed = Some(Resumed::at(&body.place));
        }
        let (bridge, session, lingers) = (self.clone(), session.clone(), exchange.lingers());
        if !lingers.is_zero() {
            spawn_local(async move { timeout(lingers, bridge.read_all(&mut body, &session, None)).await });
        }
        Ok(())
    }

    /// Waits, and asks for a stream from `place` on. `None` once the server refuses for good, or after `most_fruitless` attempts.
    async fn reopen(
        &self,
        session: &Session,
        mut place: StreamPosition,
        most_fruitless: u32,
    ) -> Option<Body> {
        while place.fruitless < most_fruitless {
            sleep(place.wait()).await;
            match self.open_stream(session, &place).await {
                Ok(body) => return Some(body),
                Err(failure)
                    if failure.reason == Reason::HttpStatus(404) && session.id.borrow().is_some() =>
                {
                    // The server has lost the session, so the next request begins another.
                    session.end();
                    break;
                }
                Err(failure) if is_final(&failure) => break,
                Err(_) => place.fruitless = place.fruitless.saturating_add(1),
            }
        }
        None
    }

    pub async fn open_stream(&self, session: &Session, place: &StreamPosition) -> Result<Body, Failure> {
        let mut headers = session.headers();
        headers.insert(header::ACCEPT, HeaderValue::from_static("text/event-stream"));
        if let Some(id) = &place.last_event {
            headers.insert("last-event-id", id.clone());
        }
        let call =
            Call { method: Method::GET, headers, is_background: place.is_background, ..Call::default() };
        let response = self.signed_in.send(&call).await?;
        let status = response.status();
        let body = self.body_of(response);
        if !status.is_success() || !body.is_stream {
            let fault = format!("answered {status}, and with no stream of events; check the URL");
            return Err(self.link.blame(Reason::HttpStatus(status.as_u16()), fault));
        }
        Ok(Body { place: place.clone(), ..body })
    }

    /// Keeps a GET stream open for as long as the session lasts, unless the server offers none.
    pub fn listen(self: &Rc<Self>, session: &Rc<Session>) {
        if session.is_legacy() || self.client.is_none() || session.is_listening.send_replace(true) {
            return;
        }
        let (bridge, session) = (self.clone(), session.clone());
        spawn_local(async move {
            tokio::select! {
                () = session.ended() => {}
                () = bridge.keep_listening(&session) => {}
            }
            session.is_listening.send_replace(false);
        });
    }

    async fn keep_listening(&self, session: &Session) {
        let start = StreamPosition { is_background: true, ..StreamPosition::default() };
        let mut opened = match self.open_stream(session, &start).await {
            Ok(body) => Some(body),
            Err(failure) if is_final(&failure) => None,
            Err(_) => self.reopen(session, start, u32::MAX).await,
        };
        while let Some(mut body) = opened {
            let resumed = Resumed::at(&body.place);
            // A broken stream is opened again like one that has ended.
            let _ = self.read_all(&mut body, session, None).await;
            resumed.judge(&mut body.place);
            opened = self.reopen(session, body.place, u32::MAX).await;
        }
    }
}

/// Where and when a stream was opened.
struct Resumed {
    from: Option<HeaderValue>,
    at: Instant,
}

impl Resumed {
    fn at(place: &StreamPosition) -> Self {
        Self { from: place.last_event.clone(), at: Instant::now() }
    }

    /// Counts the attempt if the stream has ended at `place` without bringing anything.
    fn judge(self, place: &mut StreamPosition) {
        let brought_something = place.last_event != self.from || self.at.elapsed() >= LONG_LIVED;
        place.fruitless = if brought_something { 0 } else { place.fruitless.saturating_add(1) };
    }
}

/// Whether asking for a stream again would be no use. 409 means that the server has yet to notice the last one's end.
fn is_final(failure: &Failure) -> bool {
    matches!(failure.reason, Reason::HttpStatus(status) if status < 500 && !matches!(status, 401 | 408 | 409 | 429))
}
