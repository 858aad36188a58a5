//! Commands and counts as text.

/// Quoted as for a shell, so that one can see where each argument ends.
pub fn command_line(argv: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let plain = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    let quote = |arg: &str| match !arg.is_empty() && arg.chars().all(plain) {
        true => arg.to_owned(),
        false => format!("'{}'", arg.replace('\'', r"'\''")),
    };
    let words: Vec<_> = argv.into_iter().map(|arg| quote(arg.as_ref())).collect();
    words.join(" ")
}

/// "1234 files", for lines that a script may read.
pub fn plain_count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", plural(number))
}

pub fn plural(number: u64) -> &'static str {
    if number == 1 { "" } else { "s" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_line_shows_where_its_arguments_end() {
        assert_eq!(
            command_line(["ls", "-l", "a b", "", "it's"]),
            r"ls -l 'a b' '' 'it'\''s'"
        );
    }
}
