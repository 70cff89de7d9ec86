//! Asks the user a question that takes a yes or a no.

use std::io::{self, Write};

/// `None` for any other answer, and at the end of the input. An empty line stands for `default`.
pub fn ask(question: &str, default: bool) -> Option<bool> {
    let mut answer = String::new();
    let asked = io::stderr().write_all(question.as_bytes()).and_then(|()| io::stdin().read_line(&mut answer));
    if !answer.ends_with('\n') {
        let _ = io::stderr().write_all(b"\n");
    }
    match (asked.ok()?, answer.trim().to_lowercase().as_str()) {
        (1.., "") => Some(default),
        (_, "y" | "yes") => Some(true),
        (_, "n" | "no") => Some(false),
        _ => None,
    }
}

pub fn is_confirmed(question: &str) -> bool {
    ask(question, false) == Some(true)
}
