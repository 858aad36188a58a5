//! What the `detail` of a `connect` event says: `KEY=VALUE` words, of which `error` is the last and
//! may hold spaces.

use std::fmt;

use crate::{EventWith, Op, Traffic};

/// A request that a credential was put into, or kept from. As text, it is an event's `detail`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CredentialRequest<'a> {
    pub credential: &'a str,
    pub method: &'a str,
    /// As it was sent, without the query.
    pub path: &'a str,
    /// Of the server's answer.
    pub status: Option<u16>,
    /// The bytes of the two bodies. `Some` if this is no decision, but the request's end.
    pub traffic: Option<Traffic>,
    pub error: Option<&'a str>,
}

impl<'a, A> EventWith<'a, A> {
    /// The value of `key` in a connection's `detail`, such as `address` or `error`.
    pub fn connection_field(&self, key: &str) -> Option<&'a str> {
        let detail = (self.op == Op::Connect).then_some(self.detail)?;
        let (words, error) = detail.split_once(" error=").unzip();
        let value = |word: &'a str| word.strip_prefix(key)?.strip_prefix('=');
        match key {
            "error" => error,
            _ => words.unwrap_or(detail).split(' ').find_map(value),
        }
    }

    /// `Some` if this is about one request with a credential, and not about a connection.
    pub fn request(&self) -> Option<CredentialRequest<'a>> {
        let field = |key| self.connection_field(key);
        let bytes = |key| field(key)?.parse().ok();
        Some(CredentialRequest {
            credential: field("credential")?,
            method: field("method")?,
            path: field("path")?,
            status: field("status").and_then(|it| it.parse().ok()),
            traffic: (bytes("sent").zip(bytes("received")))
                .map(|(sent, received)| Traffic { sent, received }),
            error: field("error"),
        })
    }
}

impl fmt::Display for CredentialRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (credential, method, path) = (self.credential, self.method, self.path);
        write!(f, "credential={credential} method={method} path={path}")?;
        (self.status).map_or(Ok(()), |status| write!(f, " status={status}"))?;
        (self.traffic).map_or(Ok(()), |traffic| write!(f, " {traffic}"))?;
        (self.error).map_or(Ok(()), |error| write!(f, " error={error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Decision, Event};

    #[test]
    fn a_request_reads_back_as_written_and_is_no_connections_end() {
        let opening = CredentialRequest {
            credential: "git:a.test",
            method: "POST",
            path: "/a/status=1/error=2",
            ..CredentialRequest::default()
        };
        let end = CredentialRequest {
            status: Some(200),
            traffic: Some(Traffic::default()),
            error: Some("cut at sent=9 error=x"),
            ..opening
        };
        for request in [opening, end] {
            let event = Event {
                detail: &request.to_string(),
                ..Event::new(1, Op::Connect, Decision::Allow, b"")
            };
            assert_eq!((event.request(), event.traffic()), (Some(request), None));
        }
    }
}
