//! Finding a placeholder in a request's authorization, and putting the real value there.
//!
//! It must be a header's whole secret. Anywhere else, a server might store it, or show it to others.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};

use super::source::Token;
use crate::policy::credentials::Credential;

const HEADERS: [&str; 5] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "private-token",
];

/// A header that holds a placeholder.
pub struct Slot {
    pub header: HeaderName,
    form: Form,
}

#[derive(Debug, PartialEq)]
enum Form {
    /// With what comes before it: a scheme and a space, or nothing.
    Token(String),
    /// In `Basic`, with the user's name.
    Password(String),
    /// In `Basic`, with the password, which is empty or a fixed word.
    User(String),
}

pub fn slots(headers: &HeaderMap, credential: &Credential) -> Vec<Slot> {
    let is_carrier =
        |name: &str| HEADERS.contains(&name) || credential.header.as_deref() == Some(name);
    let slot = |header: &HeaderName| {
        let value = headers.get(header)?.to_str().ok()?;
        let form = form(value, &credential.login.placeholder)?;
        let header = header.clone();
        Some(Slot { header, form })
    };
    let carriers = headers.keys().filter(|name| is_carrier(name.as_str()));
    carriers.filter_map(slot).collect()
}

fn form(value: &str, placeholder: &str) -> Option<Form> {
    let (scheme, secret) = value.split_at(value.find(' ').map_or(0, |at| at + 1));
    if secret.trim() == placeholder {
        return Some(Form::Token(scheme.into()));
    }
    let pair =
        (scheme.eq_ignore_ascii_case("basic ")).then(|| BASE64_STANDARD.decode(secret.trim()));
    let pair = String::from_utf8(pair?.ok()?).ok()?;
    match pair.split_once(':')? {
        (user, password) if password == placeholder => Some(Form::Password(user.into())),
        (user, password) if user == placeholder => Some(Form::User(password.into())),
        _ => None,
    }
}

impl Slot {
    pub fn filled(&self, token: &Token) -> anyhow::Result<HeaderValue> {
        let basic = |user: &str, password: &str| {
            format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{password}"))
            )
        };
        let text = match (&self.form, &token.user) {
            (Form::Token(scheme), _) => format!("{scheme}{}", token.secret),
            (_, Some(user)) | (Form::Password(user), None) => basic(user, &token.secret),
            (Form::User(password), None) => basic(&token.secret, password),
        };
        Ok(HeaderValue::from_bytes(text.as_bytes())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_counts_only_as_the_whole_secret() {
        let basic = |pair: &str| format!("basic {}", BASE64_STANDARD.encode(pair));
        for (value, expected) in [
            ("P".into(), Some(Form::Token("".into()))),
            ("Bearer P".into(), Some(Form::Token("Bearer ".into()))),
            (basic("me:P"), Some(Form::Password("me".into()))),
            (basic("P:"), Some(Form::User("".into()))),
            ("Bearer xP".into(), None),
            ("Bearer P P".into(), None),
            ("Digest username=P".into(), None),
            (basic("me:Px"), None),
            ("Basic !".into(), None),
        ] {
            assert_eq!(form(&value, "P"), expected, "{value}");
        }
    }
}
