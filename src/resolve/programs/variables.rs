//! `run --env NAME`, which is one more entry in the user's `env.pass_through`.

use std::ffi::OsStr;

use anyhow::{Result, ensure};

use crate::policy::{EnvRule, Layer, Pattern, Policy, Rule, Spec, Vars};

const FLAG: &str = "--env";

pub fn pass(spec: &mut Spec, names: &[String]) -> Result<()> {
    for name in names {
        // The message must not repeat the value, which may be a secret.
        let bare = name.split('=').next().unwrap_or_default();
        ensure!(
            bare == name,
            "{FLAG} takes a name and no value; write `{bare}=VALUE aixgate run {FLAG} {bare} …`"
        );
        let rule = Rule::new("env.pass_through", name, FLAG);
        spec.env.rules.push(EnvRule {
            patterns: Pattern::parse_name(name).map_err(|message| rule.problem(message))?,
            layer: Layer::Own,
            strips: false,
            rule,
        });
    }
    Ok(())
}

/// A warning for each of `names` that does not arrive with the value that it has here.
pub fn without_effect(policy: &Policy, names: &[String], vars: &Vars) -> Vec<String> {
    let passed = policy.environment(vars.env.clone().into_iter());
    let warning = |name: &String| {
        let arrives = passed.iter().find(|(it, _)| it == name.as_str());
        let cause = match (vars.env.get(OsStr::new(name)), arrives) {
            (None, _) if name.contains(['*', '?', '[', '{']) => return None,
            (None, _) => "it is not set, or not exported".into(),
            (Some(here), Some((_, there))) if here == there => return None,
            (Some(_), Some(_)) => {
                let source = policy.spec().env.inject.get(name)?.rule.source();
                format!("`env.inject` sets it ({source}); set it there in a policy of your own")
            }
            (Some(_), None) => match policy.env_rules(name.as_ref()).find(|rule| rule.strips) {
                Some(strip) => format!("`env.strip` removes it ({})", strip.rule.source()),
                None => "the managed policy does not let it pass".into(),
            },
        };
        Some(format!("{FLAG} {name} has no effect: {cause}"))
    };
    names.iter().filter_map(warning).collect()
}
