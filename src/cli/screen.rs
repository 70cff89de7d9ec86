//! The terminal of `watch`: its event loop, and putting it back however the program ends.

use std::io;
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::crossterm::{cursor, execute};

use crate::os::clock;
use crate::output::viewer::{Pressed, Viewer};
use crate::query::live::Live;

/// How often the clocks of open calls are drawn.
const TICK: Duration = Duration::from_millis(500);

pub fn run(live: &mut Live, viewer: &mut Viewer) -> io::Result<()> {
    #[cfg(unix)]
    restore_on_signals()?;
    // This also has a panic restore the terminal before its message is printed.
    let result = ratatui::try_init().and_then(|mut terminal| event_loop(&mut terminal, live, viewer));
    restore();
    result
}

fn event_loop(terminal: &mut DefaultTerminal, live: &mut Live, viewer: &mut Viewer) -> io::Result<()> {
    let mut next_poll = Instant::now();
    let mut next_draw = Some(next_poll);
    // `erase` writes its row before it replaces the side file, so each change is drawn once more a moment later.
    let mut has_changed = false;
    loop {
        let now = Instant::now();
        if now >= next_poll {
            let (snapshot, pause) = live.poll().map_err(io::Error::other)?;
            next_poll = Instant::now() + pause;
            if let Some(snapshot) = snapshot {
                viewer.show(snapshot, live.chain_state());
                next_draw = Some(now);
                has_changed = true;
            }
        }
        let is_searching = viewer.search_on();
        if is_searching || next_draw.is_some_and(|due| now >= due) {
            terminal.draw(|frame| viewer.draw(frame, clock::now()))?;
            next_draw = (std::mem::take(&mut has_changed) || viewer.has_open_calls()).then_some(now + TICK);
        }
        let mut timeout =
            next_draw.map_or(next_poll, |due| due.min(next_poll)).saturating_duration_since(Instant::now());
        if is_searching {
            timeout = Duration::ZERO;
        }
        while event::poll(timeout)? {
            if let Event::Key(key) = event::read()?
                && key.kind != KeyEventKind::Release
                && viewer.press(key) == Pressed::Quit
            {
                return Ok(());
            }
            next_draw = Some(now);
            timeout = Duration::ZERO;
        }
    }
}

/// Does nothing unless the terminal has been taken over.
fn restore() {
    if ratatui::crossterm::terminal::is_raw_mode_enabled().unwrap_or(true) {
        // Neither can be done for a terminal that is gone.
        let _ = ratatui::try_restore();
        let _ = execute!(io::stdout(), cursor::Show);
    }
}

/// A thread does this, because the event loop may never return from reading a terminal that has hung up.
#[cfg(unix)]
fn restore_on_signals() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            // Holding the lock keeps the other thread from drawing on the restored screen.
            let _stdout = io::stdout().lock();
            restore();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().name("signals".into()).spawn(wait).map(drop)
}
