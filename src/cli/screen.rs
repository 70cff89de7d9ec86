//! The terminal of `watch`: its event loop, and putting it back however the program ends.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyEventKind};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};

use crate::os::clock;
use crate::output::viewer::{Pressed, Viewer};
use crate::query::live::Live;

/// How often the clocks of open calls are drawn.
const TICK: Duration = Duration::from_millis(500);

pub fn run(live: &mut Live, viewer: &mut Viewer) -> io::Result<()> {
    #[cfg(unix)]
    restore_on_signals()?;
    // A panic's message must be printed on the restored screen.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report_panic(panic);
    }));
    let result = take_over().and_then(|()| event_loop(live, viewer));
    restore();
    result
}

fn take_over() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)
}

/// Writes the lines that differ from those that are `shown`.
fn draw(viewer: &mut Viewer, shown: &mut Vec<String>) -> io::Result<()> {
    let (columns, height) = terminal::size()?;
    let (lines, mut output) = (viewer.draw((columns.into(), height.into()), clock::now()), Vec::new());
    for (row, line) in (0..).zip(&lines).filter(|&(row, line)| shown.get(usize::from(row)) != Some(line)) {
        queue!(output, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine))?;
        output.extend(line.as_bytes());
    }
    *shown = lines;
    io::stdout().write_all(&output).and_then(|()| io::stdout().flush())
}

fn event_loop(live: &mut Live, viewer: &mut Viewer) -> io::Result<()> {
    let mut shown = Vec::new();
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
            draw(viewer, &mut shown)?;
            next_draw = (std::mem::take(&mut has_changed) || viewer.has_open_calls()).then_some(now + TICK);
        }
        let mut timeout =
            next_draw.map_or(next_poll, |due| due.min(next_poll)).saturating_duration_since(Instant::now());
        if is_searching {
            timeout = Duration::ZERO;
        }
        while event::poll(timeout)? {
            match event::read()? {
                Event::Key(key)
                    if key.kind != KeyEventKind::Release && viewer.press(key) == Pressed::Quit =>
                {
                    return Ok(());
                }
                Event::Resize(..) => shown.clear(),
                _ => {}
            }
            next_draw = Some(now);
            timeout = Duration::ZERO;
        }
    }
}

/// Does nothing unless the terminal has been taken over.
fn restore() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        // Neither can be done for a terminal that is gone.
        let _ = terminal::disable_raw_mode();
        let _ =
            execute!(io::stdout(), terminal::EnableLineWrap, terminal::LeaveAlternateScreen, cursor::Show);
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
