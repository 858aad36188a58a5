//! Decisions on putting a credential into a request.

use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use aixgate_ledger::{CredentialRequest, Decision, Event, Traffic, text};

use super::network::connection;
use super::{Caller, Gate, citing};
use crate::policy::credentials::{Credential, Origin};
use crate::policy::{Endpoint, Rule};
use crate::redact::mask_arguments;

/// The agent chooses a request's method and path, so the record of each is cut.
const LONGEST_METHOD: usize = 32;
const LONGEST_PATH: usize = 2048;

/// A request that has a placeholder in its authorization.
#[derive(Clone)]
pub struct Asked {
    pub by: Arc<Caller>,
    pub to: Origin,
    pub method: String,
    /// Without the query.
    pub path: String,
    /// Whose placeholders it has, as places in [`Gate::credentials`].
    pub credentials: Vec<usize>,
}

/// Leave to send the real values. Dropping it records how the request ended.
pub struct CredentialUse {
    gate: Arc<Gate>,
    asked: Asked,
    pub status: OnceLock<u16>,
    pub sent: AtomicU64,
    pub received: AtomicU64,
    pub error: OnceLock<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoCredential {
    #[error("the policy refuses {request}, by the rule {rule}")]
    Refused { request: String, rule: String },
    #[error("the request could not be recorded")]
    Unrecorded,
}

impl Gate {
    pub fn credentials(&self) -> &[Credential] {
        &self.policy.spec().credentials.granted
    }

    /// Those that belong to `to`, with their places. The proxy opens TLS only if there is one.
    pub fn credentials_for<'a>(
        &'a self,
        to: &'a Endpoint,
    ) -> impl Iterator<Item = (usize, &'a Credential)> {
        let all = self.credentials().iter().enumerate();
        all.filter(move |(_, it)| it.login.hosts.iter().any(|host| host.endpoint == *to))
    }

    /// Records a refusal, if there is one. No source may be run for a request that fails this.
    pub fn may_use_credentials(&self, asked: &Asked) -> Result<(), NoCredential> {
        for credential in self.asked_for(asked) {
            let is_meant = credential.login.hosts.iter().any(|it| it.covers(&asked.to));
            let rule = match credential.bars(&asked.method, &asked.path) {
                _ if !is_meant => part_of(credential, "credentials.hosts"),
                Some(rule) => rule.clone(),
                None => continue,
            };
            let refusal = CredentialRequest::default();
            self.record_request(asked, credential, (Decision::Deny, &rule), refusal)?;
            return Err(NoCredential::Refused {
                request: format!("{} {}{:.200}", asked.method, asked.to, asked.path),
                rule: rule.name().into(),
            });
        }
        Ok(())
    }

    /// Records that a request was not sent, as a source gave no value.
    pub fn source_failed(&self, asked: &Asked, credential: &Credential, cause: &str) {
        let rule = part_of(credential, "credentials.from");
        let failure = CredentialRequest {
            error: Some(cause),
            ..CredentialRequest::default()
        };
        let _ = self.record_request(asked, credential, (Decision::Deny, &rule), failure);
    }

    pub fn use_credentials(self: &Arc<Self>, asked: &Asked) -> Result<CredentialUse, NoCredential> {
        self.may_use_credentials(asked)?;
        for credential in self.asked_for(asked) {
            let verdict = (Decision::Allow, &credential.rule);
            self.record_request(asked, credential, verdict, CredentialRequest::default())?;
        }
        Ok(CredentialUse {
            gate: self.clone(),
            asked: asked.clone(),
            status: OnceLock::new(),
            sent: AtomicU64::default(),
            received: AtomicU64::default(),
            error: OnceLock::new(),
        })
    }

    fn asked_for<'a>(&'a self, asked: &'a Asked) -> impl Iterator<Item = &'a Credential> {
        (asked.credentials.iter()).filter_map(|place| self.credentials().get(*place))
    }

    /// `outcome` has what is known of the request's end.
    fn record_request(
        &self,
        asked: &Asked,
        credential: &Credential,
        (decision, rule): (Decision, &Rule),
        outcome: CredentialRequest,
    ) -> Result<(), NoCredential> {
        let path = OsString::from(format!("{:.LONGEST_PATH$}", asked.path));
        let path = mask_arguments(&[path], &self.secrets).concat();
        let request = CredentialRequest {
            credential: &credential.name,
            method: &format!("{:.LONGEST_METHOD$}", asked.method),
            path: &text(&path),
            ..outcome
        };
        let target = asked.to.endpoint.to_string();
        let event = Event {
            detail: &request.to_string(),
            ..citing(rule, connection(&asked.by, decision, &target))
        };
        (self.record(&asked.by, &event)).map_err(|_| NoCredential::Unrecorded)
    }
}

/// The rule that cites one key of a credential's entry.
fn part_of(credential: &Credential, key: &str) -> Rule {
    Rule::new(key, &credential.name, credential.rule.source())
}

impl Drop for CredentialUse {
    fn drop(&mut self) {
        let [sent, received] = [&self.sent, &self.received].map(|it| it.load(Ordering::Relaxed));
        let end = CredentialRequest {
            status: self.status.get().copied(),
            traffic: Some(Traffic { sent, received }),
            error: self.error.get().map(String::as_str),
            ..CredentialRequest::default()
        };
        for credential in self.gate.asked_for(&self.asked) {
            let verdict = (Decision::Allow, &credential.rule);
            // If the ledger has failed, the session is ending.
            let _ = (self.gate).record_request(&self.asked, credential, verdict, end);
        }
    }
}
