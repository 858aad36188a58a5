//! Telling from the name of a variable, flag or field that its value is a secret.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// These count at the end of a longer word too, as in `PGPASSWORD`.
const ENDINGS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "sshpass",
    "storepass",
    "keypass",
    "smtppass",
];
const WORDS: &[&str] = &[
    "auth", "bearer", "dsn", "jwt", "pass", "pat", "pw", "pwd", "webhook",
];
const SECRET_KEYS: &[&str] = &[
    "access",
    "account",
    "api",
    "app",
    "auth",
    "client",
    "encryption",
    "license",
    "master",
    "private",
    "secret",
    "session",
    "subscription",
];
const PLAIN_KEYS: &[&str] = &["cache", "foreign", "partition", "primary", "public", "sort"];
/// A name that starts so is a switch or a number.
const SWITCHES: &[&str] = &[
    "ask", "disable", "enable", "has", "is", "max", "no", "show", "skip", "use", "with",
];
/// A variable that ends so says something about a secret without holding it.
const ABOUT: &[&str] = &[
    "command",
    "count",
    "dir",
    "domain",
    "enabled",
    "endpoint",
    "expiration",
    "expiry",
    "file",
    "header",
    "helper",
    "host",
    "id",
    "length",
    "limit",
    "method",
    "mode",
    "name",
    "path",
    "port",
    "provider",
    "sock",
    "store",
    "timeout",
    "ttl",
    "type",
    "uri",
    "url",
    "user",
    "username",
];

/// Whether a variable of this name is likely to hold a secret.
pub fn is_secret_name(name: &OsStr) -> bool {
    names_secret(&name.as_bytes().to_ascii_uppercase()) || names_secret(name.as_bytes())
}

/// In a flag or a field only the last word counts, since `token_parser` is no token. In an
/// upper-case variable any does, as in `API_KEY_STAGING`.
pub fn names_secret(name: &[u8]) -> bool {
    if matches!(name, b"PWD" | b"GOOGLE_APPLICATION_CREDENTIALS") {
        return false;
    }
    let is_variable = !name.iter().any(u8::is_ascii_lowercase);
    let (mut previous, mut any, mut last) = (None, false, false);
    for word in words(name) {
        if previous.is_none() && is_among(word, SWITCHES) {
            return false;
        }
        last = if word.eq_ignore_ascii_case(b"key") {
            previous.is_some_and(|kind| {
                is_among(kind, SECRET_KEYS) || (is_variable && !is_among(kind, PLAIN_KEYS))
            })
        } else {
            is_among(word, WORDS) || ENDINGS.iter().any(|ending| ends_with(word, ending))
        };
        any |= last;
        previous = Some(word);
    }
    last || (any && is_variable && !previous.is_some_and(|word| is_among(word, ABOUT)))
}

/// The words of a name in snake, kebab or camel case, without its digits.
pub fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic())
        .flat_map(|part| part.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
}

pub fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter()
        .any(|item| word.eq_ignore_ascii_case(item.as_bytes()))
}

pub fn ends_with(word: &[u8], ending: &str) -> bool {
    word[word.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_that_hold_secrets_are_told_from_those_that_do_not() {
        let secret = "ANTHROPIC_API_KEY GH_TOKEN PGPASSWORD AWS_SECRET_ACCESS_KEY STRIPE_KEY MYSQL_PWD \
                      SECRET_KEY_BASE API_KEY_2 npm_config__authToken dbPass SENTRY_DSN";
        let plain = "PATH PWD OLDPWD SSH_AUTH_SOCK GIT_AUTHOR_NAME GIT_ASKPASS XAUTHORITY MAX_TOKENS KEYMAP \
                     TOKENIZERS_PARALLELISM AWS_WEB_IDENTITY_TOKEN_FILE PASSWORD_STORE_DIR PUBLIC_KEY";
        for (names, expected) in [(secret, true), (plain, false)] {
            for name in names.split(' ') {
                assert_eq!(is_secret_name(name.as_ref()), expected, "{name}");
            }
        }
    }
}
