//! The end of the page: how far it can be trusted, how to check it, and what its words mean.

use std::fmt::{self, Formatter};

use super::Page;
use super::markup::Text;

const WORDS: [(&str, &str); 9] = [
    (
        "refused",
        "The sandbox stopped the request. Nothing was read, changed or sent.",
    ),
    (
        "redacted, masked",
        "The program got a copy of the file with its secret values replaced.",
    ),
    (
        "held",
        "The change was made to a private copy. It reaches the real file only if the user accepts it.",
    ),
    (
        "protected file",
        "A file that runs by itself later, outside the sandbox, such as a git hook or an editor's tasks.",
    ),
    (
        "not there",
        "The program asked for a file that does not exist.",
    ),
    (
        "stat, list, unlink",
        "Looking at whether a file exists, listing a folder, and deleting a file.",
    ),
    (
        "intact",
        "No event was changed, removed or added after it was recorded. This says nothing about whether the agent behaved well.",
    ),
    (
        "sealed",
        "The session ended in good order and its end was signed, so nothing can be cut from it unnoticed.",
    ),
    (
        "Landlock",
        "A second barrier, in the Linux kernel, behind aixgate's own checks. What it alone refuses is stopped, but leaves no event.",
    ),
];

impl Page<'_> {
    pub(super) fn evidence(&self, f: &mut Formatter) -> fmt::Result {
        let story = self.story;
        let id = story.info.id;
        writeln!(
            f,
            r#"<section id="evidence"><h2>Checking the evidence</h2>
<p>This page retells a signed record. When it was made, the check of that record said: <strong>{}</strong>. The key that it used was {}.</p>
<p>To rely on it, check the record yourself:</p>
<ol><li>Ask the machine's owner for the record, as one file:<pre>aixgate audit bundle --session-id {id} -o evidence.bundle</pre>
<li>Get the machine's public key, as <code>laptop.pub</code>, from whoever enrolled the machine. Never take it from this page, or together with the record.
<li>Check the record against that key, and make this page anew from it:<pre>aixgate audit verify --ledger evidence.bundle --key laptop.pub
aixgate audit show {id} --ledger evidence.bundle --key laptop.pub --html checked.html</pre>
aixgate's source also has a short verifier in Python that shares no code with it: <code>ledger/verifier/verify_bundle.py</code>.</ol>"#,
            Text(&story.verification().1),
            Text(&story.checked.whose_key()),
        )?;
        let spots = story.blind_spots();
        if !spots.is_empty() {
            writeln!(
                f,
                r#"<h3>Not recorded</h3><p>The sandbox limits these too, but they leave no event, so this page is silent about them: "#
            )?;
            for (place, spot) in spots.iter().enumerate() {
                let comma = if place == 0 { "" } else { ", " };
                write!(f, "{comma}<code>{}</code>", Text(spot))?;
            }
            writeln!(f, ". A connection's event does not say what was sent.</p>")?;
        }
        writeln!(f, "<h3>Words on this page</h3><dl>")?;
        for (word, meaning) in WORDS {
            writeln!(f, "<dt>{word}<dd>{meaning}")?;
        }
        writeln!(f, "</dl></section>")
    }
}
