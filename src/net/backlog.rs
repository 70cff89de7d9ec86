//! How many connections may wait for a server of ours to accept them.

/// The standard library lets 128 connections wait to be accepted. In a larger burst the rest are dropped, and their
/// clients try again only after a second.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn lengthen_backlog(listener: &tokio::net::TcpListener, connections: usize) {
    #[cfg(unix)]
    if let Ok(socket) = std::os::fd::AsFd::as_fd(listener).try_clone_to_owned() {
        let _ = tokio::net::TcpSocket::from_std_stream(socket.into()).listen(connections as u32);
    }
}
