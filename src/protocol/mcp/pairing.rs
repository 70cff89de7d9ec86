//! A table of requests, and which of them an answer belongs to.
//!
//! Requests that share an id are answered oldest first, and none is ever overwritten.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::request::{Pairing, Request};
use super::route::Route;
use crate::json::{Canon, Kind, Style, Value};
use crate::protocol::Side;

/// A JSON-RPC id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Integer(i64),
    /// A string's decoded bytes.
    Text(Box<[u8]>),
    /// The canonical text of anything else.
    Other(Box<[u8]>),
}

impl Id {
    pub fn of(value: Value) -> Self {
        if let Some(integer) = value.integer() {
            return Self::Integer(integer);
        }
        if value.kind() == Kind::String {
            return Self::Text(value.bytes().unwrap_or_default().into());
        }
        let mut text = Vec::new();
        match Canon::default().write(value, Style::Compact, &mut text) {
            Ok(()) => Self::Other(text.into()),
            Err(_) => Self::Other(value.raw().into()),
        }
    }

    /// The id as `rpc_id` shows it. An integer is printed into `digits`.
    pub fn text<'a>(&'a self, digits: &'a mut itoa::Buffer) -> &'a [u8] {
        match self {
            Self::Integer(integer) => digits.format(*integer).as_bytes(),
            Self::Text(text) | Self::Other(text) => text,
        }
    }

    /// The whole number that the id spells, be it as `1`, `"1"` or `1.0`.
    pub fn whole_number(&self) -> Option<i64> {
        let text = match self {
            Self::Integer(integer) => return Some(*integer),
            Self::Text(text) | Self::Other(text) => std::str::from_utf8(text).ok()?,
        };
        let float = || text.parse::<f64>().ok().filter(|float| float.fract() == 0.0 && float.abs() < 1e15);
        text.parse().ok().or_else(|| Some(float()? as i64))
    }

    fn spellings(number: i64) -> [Self; 3] {
        let text = |suffix| format!("{number}{suffix}").into_bytes().into();
        [Self::Integer(number), Self::Text(text("")), Self::Other(text(".0"))]
    }

    fn size(&self) -> usize {
        if let Self::Text(text) | Self::Other(text) = self { text.len() } else { 0 }
    }
}

/// What an answer must match: the way that the request came, and its id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub route: Route,
    pub id: Id,
}

impl Address {
    /// The address of a request that `asker` sent, given the route of the request, its answer or its cancellation.
    pub fn new(asker: Side, route: Route, id: Id) -> Self {
        // On HTTP, a client answers a server's request in a new exchange, so the exchange cannot be matched.
        let exchange = route.exchange.filter(|_| asker == Side::Client);
        Self { route: Route { from: asker, exchange, ..route }, id }
    }
}

/// How closely a request must match an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Match {
    Exact,
    /// The id is another spelling of the same whole number.
    OtherSpelling,
    /// The request came in another exchange of the same MCP session, and no third has this id.
    OtherExchange,
}

/// The requests that share an address, by their arrival numbers.
struct SameAddress {
    oldest: u64,
    later: VecDeque<u64>,
    /// More than one request has had the address since it was last free.
    was_shared: bool,
}

#[derive(Default)]
pub struct RequestTable {
    by_arrival: BTreeMap<u64, (Address, Box<Request>)>,
    by_address: HashMap<Address, SameAddress>,
    arrivals: u64,
    bytes: usize,
}

/// Each of the two maps holds a copy of the id.
fn size(address: &Address, request: &Request) -> usize {
    2 * address.id.size() + request.size
}

impl RequestTable {
    pub fn len(&self) -> usize {
        self.by_arrival.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The oldest request at exactly this address.
    pub fn get(&self, address: &Address) -> Option<&Request> {
        let (_, request) = self.by_arrival.get(&self.by_address.get(address)?.oldest)?;
        Some(request)
    }

    pub fn insert(&mut self, address: Address, request: Box<Request>) {
        self.arrivals += 1;
        self.bytes += size(&address, &request);
        match self.by_address.entry(address.clone()) {
            Entry::Vacant(free) => {
                free.insert(SameAddress { oldest: self.arrivals, later: VecDeque::new(), was_shared: false });
            }
            Entry::Occupied(mut taken) => {
                taken.get_mut().later.push_back(self.arrivals);
                taken.get_mut().was_shared = true;
            }
        }
        self.by_arrival.insert(self.arrivals, (address, request));
    }

    /// Removes the oldest request that matches, and returns it with its own address.
    pub fn take(&mut self, address: &Address, how: Match) -> Option<(Address, Box<Request>)> {
        match how {
            Match::Exact => self.take_exact(address),
            Match::OtherSpelling => self.take_other_spelling(address),
            Match::OtherExchange => self.take_from_other_exchange(address),
        }
    }

    pub fn take_oldest(&mut self) -> Option<Box<Request>> {
        let (address, _) = self.by_arrival.values().next()?;
        self.take_exact(&address.clone()).map(|(_, request)| request)
    }

    fn take_exact(&mut self, address: &Address) -> Option<(Address, Box<Request>)> {
        let (key, mut same) = self.by_address.remove_entry(address)?;
        let (address, mut request) = self.by_arrival.remove(&same.oldest)?;
        self.bytes -= size(&address, &request);
        if same.was_shared {
            request.pairing = Pairing::Ambiguous;
        }
        if let Some(oldest) = same.later.pop_front() {
            self.by_address.insert(key, SameAddress { oldest, ..same });
        }
        Some((address, request))
    }

    fn take_other_spelling(&mut self, address: &Address) -> Option<(Address, Box<Request>)> {
        let candidates =
            Id::spellings(address.id.whole_number()?).map(|id| Address { route: address.route, id });
        let (_, oldest) = candidates
            .iter()
            .filter_map(|candidate| Some((self.by_address.get(candidate)?.oldest, candidate)))
            .min_by_key(|&(arrival, _)| arrival)?;
        let (address, mut request) = self.take_exact(oldest)?;
        request.pairing = request.pairing.max(Pairing::Loose);
        Some((address, request))
    }

    fn take_from_other_exchange(&mut self, address: &Address) -> Option<(Address, Box<Request>)> {
        let matches = |other: &&Address| {
            other.id == address.id && Route { exchange: other.route.exchange, ..address.route } == other.route
        };
        let mut found = self.by_address.keys().filter(matches);
        let only = found.next().filter(|_| found.next().is_none())?.clone();
        self.take_exact(&only)
    }
}
