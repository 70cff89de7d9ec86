//! Open requests, and which of them an answer belongs to.
//!
//! An exact match of the id comes first, then a loose one. Requests that share an id are answered oldest
//! first, and none is ever overwritten.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::request::Request;
use crate::json::{Canon, Kind, Style, Value};
use crate::protocol::{Route, Side};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Integer(i64),
    /// A string's decoded bytes.
    Text(Box<[u8]>),
    /// The canonical text of anything else.
    Other(Box<[u8]>),
}

impl Id {
    #[inline]
    pub fn of(value: Value, canon: &mut Canon) -> Self {
        if let Some(integer) = value.integer() {
            return Self::Integer(integer);
        }
        if value.kind() == Kind::String {
            return Self::Text(value.bytes().unwrap_or_default().into());
        }
        let mut text = Vec::new();
        Self::Other(if canon.write(value, Style::Compact, &mut text).is_ok() {
            text.into()
        } else {
            value.raw().into()
        })
    }

    /// The other spellings of the same whole number.
    fn alternatives(&self) -> Vec<Self> {
        let whole = match self {
            Self::Integer(integer) => Some(*integer),
            Self::Text(text) | Self::Other(text) => std::str::from_utf8(text).ok().and_then(|text| {
                let float =
                    || text.parse::<f64>().ok().filter(|float| float.fract() == 0.0 && float.abs() < 1e15);
                text.parse().ok().or_else(|| Some(float()? as i64))
            }),
        };
        let spell = |whole: i64| {
            let text = |suffix| format!("{whole}{suffix}").into_bytes().into();
            vec![Self::Integer(whole), Self::Text(text("")), Self::Other(text(".0"))]
        };
        whole.map(spell).unwrap_or_default()
    }

    fn size(&self) -> usize {
        if let Self::Text(text) | Self::Other(text) = self { text.len() } else { 0 }
    }
}

/// Where the answer to a request is expected.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub route: Route,
    pub id: Id,
}

impl Address {
    /// The address of a request that `asker` sent, given the route of any frame that speaks of it.
    pub fn new(asker: Side, route: Route, id: Id) -> Self {
        // On HTTP, a client answers a server's request in an exchange of its own.
        let exchange = if asker == Side::Client { route.exchange } else { 0 };
        Self { route: Route { from: asker, exchange, ..route }, id }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pairing {
    Exact,
    Loose,
    Ambiguous,
}

/// The serial numbers of the open requests that share an address, oldest first.
struct Queue {
    first: u64,
    rest: VecDeque<u64>,
    /// The address has been in use more than once since it was last free.
    shared: bool,
}

#[derive(Default)]
pub struct Table {
    by_serial: BTreeMap<u64, (Address, Box<Request>)>,
    by_address: HashMap<Address, Queue>,
    bytes: usize,
}

fn size(address: &Address, request: &Request) -> usize {
    2 * address.id.size() + request.fields.size()
}

impl Table {
    pub fn len(&self) -> usize {
        self.by_serial.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn holds(&self, address: &Address) -> bool {
        !self.by_address.is_empty() && self.by_address.contains_key(address)
    }

    /// The oldest request at exactly this address.
    pub fn peek(&self, address: &Address) -> Option<&Request> {
        Some(&self.by_serial.get(&self.by_address.get(address)?.first)?.1)
    }

    /// Adds a request under a serial number higher than any before.
    pub fn insert(&mut self, serial: u64, address: Address, request: Box<Request>) {
        self.bytes += size(&address, &request);
        match self.by_address.entry(address.clone()) {
            Entry::Vacant(free) => {
                _ = free.insert(Queue { first: serial, rest: VecDeque::new(), shared: false })
            }
            Entry::Occupied(mut taken) => {
                taken.get_mut().rest.push_back(serial);
                taken.get_mut().shared = true;
            }
        }
        self.by_serial.insert(serial, (address, request));
    }

    /// Removes the oldest request at exactly this address.
    pub fn take(&mut self, address: &Address) -> Option<(Address, Box<Request>)> {
        let (key, mut queue) = self.by_address.remove_entry(address)?;
        let (address, mut request) = self.by_serial.remove(&queue.first)?;
        self.bytes -= size(&address, &request);
        if queue.shared {
            request.pairing = Pairing::Ambiguous;
        }
        if let Some(next) = queue.rest.pop_front() {
            self.by_address.insert(key, Queue { first: next, ..queue });
        }
        Some((address, request))
    }

    /// Removes the oldest request whose id is another spelling of this one.
    pub fn take_loosely(&mut self, address: &Address) -> Option<(Address, Box<Request>)> {
        let spellings = address.id.alternatives().into_iter().map(|id| Address { route: address.route, id });
        let oldest = spellings
            .filter_map(|other| Some((self.by_address.get(&other)?.first, other)))
            .min_by_key(|found| found.0)?;
        let (address, mut request) = self.take(&oldest.1)?;
        request.pairing = request.pairing.max(Pairing::Loose);
        Some((address, request))
    }

    /// Removes the one request with this id in the conversation, whatever its exchange; none if several have it.
    pub fn take_from_any_exchange(&mut self, address: &Address) -> Option<(Address, Box<Request>)> {
        let same = |other: &&Address| {
            other.id == address.id && Route { exchange: other.route.exchange, ..address.route } == other.route
        };
        let mut found = self.by_address.keys().filter(same);
        let only = found.next().filter(|_| found.next().is_none())?.clone();
        self.take(&only)
    }

    pub fn take_oldest(&mut self) -> Option<(Address, Box<Request>)> {
        let address = self.by_serial.values().next()?.0.clone();
        self.take(&address)
    }

    /// The requests from `serial` on, oldest first.
    pub fn since(&self, serial: u64) -> impl Iterator<Item = (u64, &Address, &Request)> {
        self.by_serial.range(serial..).map(|(&serial, (address, request))| (serial, address, &**request))
    }
}
