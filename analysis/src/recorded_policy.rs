//! What a session's header says of its protection, in terms that can be compared across machines.

use aixgate_ledger::Header;
use serde_json::Value;

/// The source of the rules that aixgate makes for one machine and session, such as its own folders.
const OWN_SOURCE: &str = "builtin:aixgate";

/// The start of a hash of the rules and settings. It leaves out where they were read from and what
/// their variables stood for, so it is the same wherever the same policy is in force.
pub fn hash(header: &Header) -> String {
    let rules = header.policy["rules"].as_array().into_iter().flatten();
    let rules = rules.filter(|rule| rule["source"] != OWN_SOURCE);
    let mut hasher = blake3::Hasher::new();
    for (settings, local) in
        (rules.map(|it| (it, "source"))).chain([(&header.policy["audit"], "log")])
    {
        let members = settings.as_object().into_iter().flatten();
        for (key, value) in members.filter(|(key, _)| *key != local) {
            hasher.update(format!("{key}={value}\n").as_bytes());
        }
    }
    format!("{:.12}", hasher.finalize().to_hex())
}

/// `view`, `broker` or `seatbelt`; `outside` where aixgate itself made the changes; else empty.
pub fn backend(header: &Header) -> &'static str {
    let has = |name: &&str| header.layers.iter().any(|layer| layer.name == *name);
    let known = ["broker", "view", "seatbelt", "outside"];
    known.into_iter().find(has).unwrap_or_default()
}

/// Whether a managed policy was in force. The first release did not record that.
pub fn is_managed(header: &Header) -> Option<bool> {
    header.policy.get("managed_policy").map(Value::is_string)
}

/// What leaves no event, by the sandbox's limits or by the policy's choice.
pub fn unrecorded(header: &Header) -> Vec<String> {
    let skips = header.policy["audit"]["on_allow"] == "none";
    let skipped = skips.then(|| "allowed access (on_allow: none)".to_owned());
    header.unrecorded.iter().cloned().chain(skipped).collect()
}
