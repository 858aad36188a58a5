//! The effective rules, for the ledger's header and for `profile show`.

use serde_json::{Value, json};

use super::{Entry, Layer, List, Policy, Rule};

impl Policy {
    /// Every rule with its source. Injected values are left out, as they may be secret.
    pub fn describe(&self) -> Value {
        let spec = &self.spec;
        let mut rules = vec![cite(&spec.default.rule, Layer::Own)];
        rules.extend(
            spec.ceiling
                .read
                .iter()
                .chain(&spec.ceiling.write)
                .map(|rule| cite(rule, Layer::Ceiling)),
        );
        if let Some((_, rule, layer)) = &spec.backend {
            rules.push(cite(rule, *layer));
        }
        let mut paths: Vec<_> = spec
            .paths
            .iter()
            .filter(|rule| rule.list > List::ShowStub)
            .collect();
        paths.sort_by_key(|rule| std::cmp::Reverse(rule.list));
        for rule in paths {
            let mut cited = cite(&rule.rule, rule.layer);
            if let (Ok(Value::Object(mut options)), Some(cited)) = (
                Entry::serialize(&rule.entry, serde_json::value::Serializer),
                cited.as_object_mut(),
            ) {
                options.shift_remove("path");
                if !rule.holds() {
                    options.shift_remove("hold");
                }
                cited.extend(options);
            }
            rules.push(cited);
        }
        rules.extend(spec.reveals.iter().map(|it| cite(&it.rule, it.layer)));
        rules.push(cite(&spec.exec.default.rule, Layer::Own));
        rules.extend(
            spec.exec
                .ceiling
                .iter()
                .map(|rule| cite(rule, Layer::Ceiling)),
        );
        rules.extend(
            spec.exec
                .rules
                .iter()
                .map(|rule| cite(&rule.rule, rule.layer)),
        );
        rules.extend(
            spec.env
                .rules
                .iter()
                .map(|rule| cite(&rule.rule, rule.layer)),
        );
        rules.extend(
            spec.env
                .inject
                .values()
                .map(|injected| cite(&injected.rule, injected.layer)),
        );
        if let Some(network) = &spec.network {
            rules.push(cite(&network.default.rule, Layer::Own));
            rules.extend(network.ceiling.iter().map(|it| cite(it, Layer::Ceiling)));
            rules.extend(network.rules.iter().map(|it| cite(&it.rule, it.layer)));
            let published = (network.publish.iter()).filter(|(port, _)| network.may_publish(*port));
            rules.extend(published.map(|(_, rule)| cite(rule, Layer::Own)));
        }
        // A source is left out, as a command's arguments may be secret.
        for credential in &spec.credentials.granted {
            let mut cited = cite(&credential.rule, Layer::Own);
            cited["hosts"] = (credential.login.hosts.iter().map(ToString::to_string)).collect();
            for (key, limit) in ["allow", "and_allow"].iter().zip(&credential.limits) {
                cited[key] = limit.entries.as_slice().into();
            }
            rules.push(cited);
        }
        let direct = self.direct.iter().map(|direct| {
            let served: Vec<_> = direct.served.iter().map(|path| path.to_string_lossy()).collect();
            json!({"path": direct.path.to_string_lossy(), "writable": direct.writable, "served": served})
        });
        json!({
            "profile": spec.name,
            "profile_source": spec.profile_source,
            "managed_policy": spec.ceiling.file,
            "rules": rules,
            "direct": direct.collect::<Vec<_>>(),
            "sockets": spec.open_sockets.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "audit": {
                "log": spec.audit.log.as_ref().map(|path| path.to_string_lossy()),
                "on_deny": spec.audit.on_deny,
                "on_allow": spec.audit.on_allow,
                "keep_contents": spec.audit.keep_contents,
            },
        })
    }
}

fn cite(rule: &Rule, layer: Layer) -> Value {
    let mut cited = json!({"rule": rule.name(), "source": rule.source()});
    if layer == Layer::Ceiling {
        cited["managed"] = true.into();
    }
    cited
}
