//! How the managed policy bounds credentials.

use super::{Credential, Origin, Requests, Source, Wanted};
use crate::policy::{Layer, Policy, Problem};

/// The entry as the managed list lets it stand, and that list's limit on its requests.
pub(super) fn bound(
    ceiling: Option<&[Wanted]>,
    wanted: Wanted,
) -> Result<(Wanted, Option<&Requests>), Problem> {
    let Some(ceiling) = ceiling else {
        return Ok((wanted, None));
    };
    let refusal = |cause: &str| {
        let message = format!("no effect: the managed policy {cause}");
        Err(wanted.rule.problem(message))
    };
    let Some(managed) = ceiling.iter().find(|it| it.name == wanted.name) else {
        return refusal("does not list it");
    };
    let is_listed = |host: &Origin| managed.hosts.iter().flatten().any(|it| it.covers(host));
    if !wanted.hosts.iter().flatten().all(is_listed) {
        return refusal("does not list those hosts for it");
    }
    // A source of the user's choice needs hosts of the administrator's: it could name any of its own.
    let is_free = managed.from.is_none() && managed.hosts.is_some();
    if wanted.from.is_some() && wanted.from != managed.from && !is_free {
        return refusal("does not let it have that source");
    }
    if wanted.header.is_some() && wanted.header != managed.header {
        return refusal("does not let it have that header");
    }
    Ok((wanted.over(managed), managed.allow.as_ref()))
}

impl Policy {
    /// Unless the managed policy lists a credential, a variable or a file that it keeps from the
    /// command cannot be that credential's source.
    pub(in crate::policy) fn drop_barred_credentials(&mut self) {
        if self.spec.credentials.ceiling.is_some() {
            return;
        }
        let is_barred = |source: &Source| {
            let is_withheld = |name: &str| {
                let mut managed = (self.env_rules(name.as_ref()))
                    .filter(|rule| rule.layer == Layer::Ceiling)
                    .peekable();
                self.spec.env.bounded && managed.peek().is_none() || managed.any(|it| it.strips)
            };
            source.variable().is_some_and(is_withheld)
                || (source.file()).is_some_and(|file| self.managed_policy_hides(file))
        };
        let granted = self.spec.credentials.granted.iter();
        let barred = Vec::from_iter(granted.map(|it| it.login.sources.iter().any(is_barred)));
        let (mut barred, credentials) = (barred.into_iter(), &mut self.spec.credentials);
        let message = "no effect: the managed policy withholds its source, and does not list it under `credentials`";
        let dropped = (credentials.granted).extract_if(.., |_| barred.next() == Some(true));
        (credentials.refused).extend(dropped.map(|it: Credential| it.rule.problem(message)));
    }
}
