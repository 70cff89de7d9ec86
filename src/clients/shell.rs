//! Commands that a config holds as one line for a shell.

/// Words as a POSIX shell would read them back.
pub fn shell_line(words: &[String]) -> String {
    words.iter().map(|word| shell_words::quote(word)).collect::<Vec<_>>().join(" ")
}

/// What is left of a POSIX line after its first words, which are `front`. It keeps its spelling.
pub fn after_words<'a>(line: &'a str, front: &[String]) -> &'a str {
    let ends = std::iter::once(0).chain(line.match_indices(char::is_whitespace).map(|(at, _)| at));
    let mut ends = ends.filter(|&end| shell_words::split(&line[..end]).is_ok_and(|words| words == front));
    ends.next().map_or("", |end| line[end..].trim_start())
}
