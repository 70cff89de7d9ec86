//! The signals that stop a seam which has an async runtime and no child.

use std::io;

use tokio::sync::mpsc::UnboundedSender;

/// From now on, each signal that asks this process to stop is sent to `stop`, as `event` of its number.
pub fn report_stop_signals<T: Send + 'static>(
    stop: &UnboundedSender<T>,
    event: fn(i32) -> T,
) -> io::Result<()> {
    #[cfg(unix)]
    let sources =
        crate::os::signal::stopping().map(|number| (number, tokio::signal::unix::signal(number.into())));
    #[cfg(windows)]
    let sources = [(crate::os::signal::SIGINT, tokio::signal::windows::ctrl_c())];
    for (number, source) in sources {
        let mut source = source?;
        let stop = stop.clone();
        tokio::spawn(async move { source.recv().await.map(|()| stop.send(event(number))) });
    }
    Ok(())
}
