//! Commands that a config holds as one line for a shell.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Posix,
    PowerShell,
}

/// PowerShell takes each of these for a single quote.
const SINGLE_QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

impl Shell {
    /// The shell that runs hooks on this system.
    pub const NATIVE: Self = if cfg!(windows) { Self::PowerShell } else { Self::Posix };

    /// The shell that a line was written for, by whether it starts with PowerShell's call operator.
    pub fn of(line: &str) -> Self {
        if line.starts_with('&') { Self::PowerShell } else { Self::Posix }
    }

    /// A line that runs these words.
    pub fn join(self, words: &[String]) -> String {
        match self {
            Self::Posix => shell_line(words),
            Self::PowerShell => {
                words.iter().fold("&".into(), |line, word| format!("{line} {}", quote_for_powershell(word)))
            }
        }
    }

    /// The words that a line starts with. `None` if a quote is left open.
    pub fn split(self, line: &str) -> Option<Vec<String>> {
        match self {
            Self::Posix => shell_words::split(line).ok(),
            Self::PowerShell => split_for_powershell(line.strip_prefix('&')?),
        }
    }

    /// What is left of a line after its first words, which are `front`. It keeps its spelling.
    pub fn after_words<'a>(self, line: &'a str, front: &[String]) -> &'a str {
        let mut ends = std::iter::once(0).chain(line.match_indices(char::is_whitespace).map(|(at, _)| at));
        let end = ends.find(|&end| self.split(&line[..end]).is_some_and(|words| words == front));
        end.map_or("", |end| line[end..].trim_start())
    }
}

/// Words as a POSIX shell would read them back.
pub fn shell_line(words: &[String]) -> String {
    words.iter().map(|word| shell_words::quote(word)).collect::<Vec<_>>().join(" ")
}

fn quote_for_powershell(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|char| char.is_ascii_alphabetic() || char == '-') {
        return word.into();
    }
    let mut quoted = String::from('\'');
    for char in word.chars() {
        quoted.extend(std::iter::repeat_n(char, if SINGLE_QUOTES.contains(&char) { 2 } else { 1 }));
    }
    quoted + "'"
}

/// The words up to the first `;`. Variables stay unexpanded.
fn split_for_powershell(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut chars = line.chars().peekable();
    while let Some(char) = chars.next().filter(|&char| char != ';') {
        if char.is_whitespace() {
            words.extend(word.take());
        } else if char == '"' || SINGLE_QUOTES.contains(&char) {
            let quotes: &[char] = if char == '"' { &['"'] } else { &SINGLE_QUOTES };
            let word = word.get_or_insert_default();
            loop {
                let inner = chars.next()?;
                // Inside quotes, a doubled quote stands for one.
                if quotes.contains(&inner) && chars.next_if(|next| quotes.contains(next)).is_none() {
                    break;
                }
                word.push(inner);
            }
        } else {
            word.get_or_insert_default().push(char);
        }
    }
    words.extend(word);
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_words_are_read_back_from_a_line_for_either_shell() {
        let words =
            [r"C:\Users\Ann O'Neil’s $x\a.exe", "hook", "--ns=-n", "a; b", "\"", "", "010"].map(String::from);
        for shell in [Shell::Posix, Shell::PowerShell] {
            let line = shell.join(&words);
            assert_eq!(Shell::of(&line), shell);
            assert_eq!(shell.split(&line).unwrap(), words);
            assert!(shell.after_words(&line, &words[..1]).starts_with("hook "));
        }
    }

    #[test]
    fn a_powershell_line_written_by_hand_is_read_too() {
        assert_eq!(
            Shell::PowerShell.split(r#"&"C:\a b\x.exe" hook; exit 0"#).unwrap(),
            [r"C:\a b\x.exe", "hook"]
        );
        assert_eq!(Shell::PowerShell.split("& 'open"), None);
    }
}
