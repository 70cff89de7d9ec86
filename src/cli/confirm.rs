//! Asks before something is removed for good.

use std::io::{self, Write};

pub fn is_confirmed(question: &str) -> bool {
    let mut answer = String::new();
    let asked = io::stderr().write_all(question.as_bytes()).and_then(|()| io::stdin().read_line(&mut answer));
    if !answer.ends_with('\n') {
        let _ = io::stderr().write_all(b"\n");
    }
    asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
