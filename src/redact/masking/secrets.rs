//! Which parts of one value are secret, going by its name and its look.

use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

use crate::redact::arguments;
use crate::redact::names::{ends_with, is_among, names_secret, words};
use crate::redact::shapes::looks_random;

/// Shorter text that looks random is mostly a name or a version.
const SHORTEST_RANDOM: usize = 16;
/// Values that switch something on or choose a method, under a name such as `auth`.
const SWITCHES: &[&str] = &[
    "true", "false", "yes", "no", "on", "off", "null", "none", "nil", "auto", "basic", "plain",
    "login", "0", "1", "~", "{", "[", "{}", "[]",
];
/// A name that ends so is a setting of something secret, as in `JWT_EXPIRES_IN`.
const SETTINGS: &[&str] = &[
    "age",
    "alg",
    "algorithm",
    "audience",
    "callback",
    "days",
    "driver",
    "duration",
    "email",
    "expire",
    "expires",
    "hours",
    "in",
    "issuer",
    "lifetime",
    "minutes",
    "ms",
    "origin",
    "prefix",
    "realm",
    "redirect",
    "region",
    "required",
    "rounds",
    "scheme",
    "scope",
    "scopes",
    "seconds",
    "secure",
    "site",
    "size",
    "strategy",
    "time",
    "version",
];
/// Beside the names that count on a command line too.
const SECRET_ENDINGS: &[&str] = &["salt", "pepper", "mnemonic", "authident", "keydata", "pswd"];

/// The parts may overlap. `random_text` says whether text that only looks random is secret.
pub fn parts(name: &str, value: &[u8], random_text: bool) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    if value.is_empty() || is_among(value, SWITCHES) {
        return parts;
    }
    if is_reference(value) {
        arguments::secrets(value, &mut |part| parts.push(part));
        return parts;
    }
    // npm's `//host/:_authToken` has its name after the colon.
    let name = name.rsplit(':').next().unwrap_or(name).as_bytes();
    let is_secret = is_secret_name(name);
    let is_structure = value.starts_with(b"{") && value.contains(&b'"');
    if is_secret && !is_structure && authority(value).is_none() {
        parts.push(0..value.len());
        return parts;
    }
    arguments::secrets(value, &mut |part| parts.push(part));
    let random_text = random_text || is_secret || ends_with(name, "extraheader");
    let mut start = 0;
    for word in value.split(|byte| byte.is_ascii_whitespace() || b"\"'`,[]{}<>".contains(byte)) {
        let mut hide = |part: Range<usize>| parts.push(start + part.start..start + part.end);
        match memmem::find(word, b"://") {
            Some(scheme) => in_url(word, scheme + 3, is_secret, random_text, &mut hide),
            None if random_text && is_random(word) => hide(0..word.len()),
            None => {}
        }
        start += word.len() + 1;
    }
    parts
}

fn is_secret_name(name: &[u8]) -> bool {
    let last = words(name).last().unwrap_or_default();
    let joined: Vec<u8> = words(name).flatten().copied().collect();
    // A setting in snake case is judged as a variable, so `secret_key_base` counts too.
    let is_secret =
        names_secret(name) || name.contains(&b'_') && names_secret(&name.to_ascii_uppercase());
    is_secret && !is_among(last, SETTINGS) || SECRET_ENDINGS.iter().any(|it| ends_with(&joined, it))
}

/// Such as `${NPM_TOKEN}`, which the file's reader replaces. A default within it could be a secret.
fn is_reference(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        !name.is_empty()
            && name
                .iter()
                .all(|it| it.is_ascii_alphanumeric() || *it == b'_')
    };
    match value {
        // A shell's command and a template's tag yield the secret, and are not it.
        [b'$', b'(', .., b')'] | [b'<', b'%', .., b'%', b'>'] | [b'{', b'{', .., b'}', b'}'] => {
            true
        }
        [b'$', b'{', name @ .., b':', b'-', b'}'] | [b'$', b'{', name @ .., b'-' | b'?', b'}'] => {
            is_name(name)
        }
        [b'$', b'{', name @ .., b'}'] | [b'%', name @ .., b'%'] => is_name(name),
        [b'$', name @ ..] => is_name(name) && !name.iter().any(u8::is_ascii_lowercase),
        _ => false,
    }
}

fn is_random(text: &[u8]) -> bool {
    text.len() >= SHORTEST_RANDOM && looks_random(text)
}

/// The offset after the `://` of a value that is one URL.
fn authority(value: &[u8]) -> Option<usize> {
    let scheme = memmem::find(value, b"://")?;
    let is_scheme = |it: &u8| it.is_ascii_alphanumeric() || b"+-.:".contains(it);
    value[..scheme].iter().all(is_scheme).then_some(scheme + 3)
}

/// A URL keeps its scheme and its host, so that it still passes for one.
fn in_url(
    url: &[u8],
    start: usize,
    is_secret: bool,
    random_text: bool,
    hide: &mut dyn FnMut(Range<usize>),
) {
    let mut path = memchr(b'/', &url[start..]).map_or(url.len(), |at| start + at);
    let colon = memchr(b':', &url[start..path]).map(|at| start + at);
    let has_port = colon.is_some_and(|colon| url[colon + 1..path].iter().all(u8::is_ascii_digit));
    // People leave a slash in a password unescaped, and then it seems to end the host.
    let at_sign = memrchr(b'@', &url[start..path])
        .or_else(|| memchr(b'@', &url[start..]).filter(|_| colon.is_some() && !has_port));
    if let Some(at_sign) = at_sign.map(|at| start + at) {
        let colon = colon.filter(|colon| *colon < at_sign);
        let user = start..colon.unwrap_or(at_sign);
        // Some services take a token in place of the user.
        let is_token = colon.is_none()
            && url.starts_with(b"http")
            && (is_secret
                || user.len() >= SHORTEST_RANDOM
                    && url[user.clone()].iter().any(u8::is_ascii_digit));
        let secret = if is_token {
            Some(user)
        } else {
            colon.map(|colon| colon + 1..at_sign)
        };
        secret
            .filter(|it| !is_reference(&url[it.clone()]))
            .map(&mut *hide);
        path = memchr(b'/', &url[at_sign..]).map_or(url.len(), |at| at_sign + at);
    }
    for part in url[path..].split(|byte| b"/?&=#;".contains(byte)) {
        if random_text && is_random(part) {
            hide(path..path + part.len());
        }
        path += part.len() + 1;
    }
}
