//! What the system reports while a server runs.

pub enum ProcessEvent {
    /// The server may have exited. It may also only have been stopped or continued.
    ServerChanged,
    /// This process received a signal. `asks_to_stop` is true for one such as SIGINT or SIGTERM.
    Signal { number: i32, asks_to_stop: bool },
}
