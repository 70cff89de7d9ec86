//! What each key does.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::state::{Narrowing, Viewer};

#[derive(PartialEq, Eq)]
pub enum Pressed {
    Handled,
    Quit,
}

impl Viewer {
    pub fn press(&mut self, key: KeyEvent) -> Pressed {
        if key.modifiers.contains(KeyModifiers::CONTROL) && key.code == KeyCode::Char('c') {
            return Pressed::Quit;
        }
        if let Some(typed) = self.typing.take() {
            self.type_search(typed, key.code);
            return Pressed::Handled;
        }
        let page = self.page as isize;
        match (key.code, self.detail) {
            (KeyCode::Char('q'), _) => return Pressed::Quit,
            (KeyCode::Up | KeyCode::Char('k'), _) => self.move_by(-1),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.move_by(1),
            (KeyCode::PageUp, Some(scroll)) => self.detail = Some(scroll.saturating_sub(self.page)),
            (KeyCode::PageDown | KeyCode::Char(' '), Some(scroll)) => self.detail = Some(scroll + self.page),
            (KeyCode::PageUp, None) => self.move_by(-page),
            (KeyCode::PageDown | KeyCode::Char(' '), None) => self.move_by(page),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.move_by(isize::MIN),
            (KeyCode::End | KeyCode::Char('G'), _) => self.cursor = None,
            (KeyCode::Enter, None) => self.detail = Some(0),
            (KeyCode::Enter | KeyCode::Esc, Some(_)) => self.detail = None,
            (KeyCode::Esc, None) => self.narrow(|narrowing| *narrowing = Narrowing::default()),
            (KeyCode::Char('/'), _) => self.typing = Some(String::new()),
            (KeyCode::Char('c'), _) => self.toggle_conversation(),
            (KeyCode::Char('s'), _) => {
                let server = self.next_value(self.narrowing.server.as_ref(), |action| {
                    Some(action.server().into_owned()).filter(|server| !server.is_empty())
                });
                self.narrow(|narrowing| narrowing.server = server);
            }
            (KeyCode::Char('t'), _) => {
                let status = self.next_value(self.narrowing.status.as_ref(), |action| {
                    action.status.filter(|_| action.is_traffic())
                });
                self.narrow(|narrowing| narrowing.status = status);
            }
            _ => {}
        }
        Pressed::Handled
    }

    /// The search runs only on Enter, since it may have thousands of frames to open.
    fn type_search(&mut self, mut typed: String, key: KeyCode) {
        match key {
            KeyCode::Enter => {
                return self
                    .narrow(|narrowing| narrowing.search = Some(typed).filter(|typed| !typed.is_empty()));
            }
            KeyCode::Esc => return,
            KeyCode::Backspace => _ = typed.pop(),
            KeyCode::Char(char) => typed.push(char),
            _ => {}
        }
        self.typing = Some(typed);
    }

    /// Moving past the last action follows the newest again.
    fn move_by(&mut self, step: isize) {
        self.cursor = self
            .selected()
            .map(|place| place.saturating_add_signed(step))
            .filter(|&place| place < self.shown.len());
        self.detail = self.detail.and(Some(0));
    }

    /// Keeps only the selected action's conversation, or else the latest. A second press shows all again.
    fn toggle_conversation(&mut self) {
        let conversation = self
            .selected_action()
            .into_iter()
            .chain(self.actions().rev())
            .find_map(|action| action.conversation.clone());
        self.narrow(|narrowing| {
            narrowing.conversation = conversation.filter(|_| narrowing.conversation.is_none())
        });
    }
}
