//! Telling a secret by its look.

/// Each issuer's prefix, the fewest bytes after it, and the punctuation among them.
const TOKENS: &[(&str, usize, &str)] = &[
    ("sk-", 16, "-_"),
    ("sk_live_", 16, ""),
    ("sk_test_", 16, ""),
    ("rk_live_", 16, ""),
    ("whsec_", 16, ""),
    ("ghp_", 16, ""),
    ("gho_", 16, ""),
    ("ghu_", 16, ""),
    ("ghs_", 16, ""),
    ("ghr_", 16, ""),
    ("github_pat_", 20, "_"),
    ("glpat-", 16, "-_."),
    ("gsk_", 30, ""),
    ("xai-", 30, ""),
    ("xoxa-", 10, "-"),
    ("xoxb-", 10, "-"),
    ("xoxc-", 10, "-"),
    ("xoxe-", 10, "-"),
    ("xoxp-", 10, "-"),
    ("xoxr-", 10, "-"),
    ("xoxs-", 10, "-"),
    ("xapp-", 16, "-"),
    ("AKIA", 16, ""),
    ("ASIA", 16, ""),
    ("AIza", 30, "-_"),
    ("ya29.", 20, "-_."),
    ("npm_", 30, ""),
    ("pypi-", 50, "-_"),
    ("hf_", 30, ""),
    ("hvs.", 20, "-_"),
    ("dckr_pat_", 20, "-_"),
    ("dop_v1_", 30, ""),
    ("SG.", 40, "-_."),
    ("AGE-SECRET-KEY-", 30, ""),
    // The start of `{"` in base64, and so of every JWT.
    ("eyJ", 24, "-_."),
];

/// The length of the well-known kind of token that `text` starts with.
pub fn token_length(text: &[u8]) -> Option<usize> {
    let first = text.first()?;
    let mut candidates = TOKENS
        .iter()
        .filter(|token| token.0.as_bytes()[0] == *first);
    candidates.find_map(|&(prefix, fewest, punctuation)| {
        let rest = text.strip_prefix(prefix.as_bytes())?;
        let body = || {
            rest.iter()
                .take_while(|b| b.is_ascii_alphanumeric() || punctuation.as_bytes().contains(b))
        };
        // Judging only the start keeps a failed match cheap.
        let start = &rest[..body().take(64).count()];
        let mut parts = start.split(|b| b"-_.".contains(b));
        let is_words = parts.all(|part| part.len() < 16 && part.iter().all(u8::is_ascii_lowercase));
        (start.len() >= fewest && !is_words).then(|| prefix.len() + body().count())
    })
}

/// The length of the issuer's prefix, if `text` starts with a well-known kind of token.
pub fn prefix_length(text: &[u8]) -> Option<usize> {
    token_length(text)?;
    let mut prefixes = TOKENS.iter().map(|token| token.0);
    prefixes
        .find(|it| text.starts_with(it.as_bytes()))
        .map(str::len)
}

/// Whether a name, such as a key in a file, seems to be or to hold a secret itself.
pub fn looks_secret(name: &[u8]) -> bool {
    let starts_word = |at: usize| at == 0 || !name[at - 1].is_ascii_alphanumeric();
    let has_user = name.windows(2).any(|pair| pair == b"//") && name.contains(&b'@');
    has_user
        || looks_random(name)
        || (0..name.len()).any(|at| starts_word(at) && token_length(&name[at..]).is_some())
}

/// Random text switches between digits and letter cases far more often than names do.
pub fn looks_random(text: &[u8]) -> bool {
    let runs = || text.split(|byte| !byte.is_ascii_alphanumeric());
    let is_long_and_flat = |run: &[u8]| {
        let one_case =
            !run.iter().any(u8::is_ascii_lowercase) || !run.iter().any(u8::is_ascii_uppercase);
        one_case
            && run.len()
                >= if run.iter().any(u8::is_ascii_digit) {
                    16
                } else {
                    28
                }
    };
    let dense = |text: &[u8]| switches(text) >= 5 && switches(text) * 10 >= text.len() * 3;
    runs().any(|run| is_long_and_flat(run) || (run.len() >= 12 && dense(run)))
        || (text.len() >= 16 && runs().any(|run| run.len() >= 8) && dense(text))
}

fn switches(text: &[u8]) -> usize {
    let is_switch = |bytes: &&[u8]| {
        matches!(
            bytes,
            [_, b'a'..=b'z', b'A'..=b'Z']
                | [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z']
                | [_, b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z']
                | [_, b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9']
        )
    };
    text.windows(3).filter(is_switch).count()
}

pub fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)
}

/// Whether what reads as `key=value` is rather the padded last line of pasted base64.
pub fn is_base64_tail(key: &str, value: &str, value_above: &str) -> bool {
    if !value.bytes().all(|byte| byte == b'=') {
        return false;
    }
    let has = |class: fn(&u8) -> bool| key.as_bytes().iter().any(class);
    let one_word = !key.contains('_');
    let mixed = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase);
    let is_camel_case = key.len() >= 12 && switches(key.as_bytes()) * 4 < key.len();
    let signs = [
        !is_camel_case && (mixed || (one_word && has(u8::is_ascii_digit))),
        key.len() % 4 == 3,
        (one_word || mixed) && value_above.bytes().rev().take_while(is_base64).count() >= 32,
    ];
    !value.is_empty() || signs.iter().filter(|&&sign| sign).count() >= 2
}
