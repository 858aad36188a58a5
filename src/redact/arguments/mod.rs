//! Masking the secrets in a command line, and nothing else of it, before it is recorded.

mod scan;
#[cfg(test)]
mod tests;
mod value;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use memchr::memmem;

pub(super) use scan::secrets;

const MASK: &[u8] = b"***";
/// Shorter values, such as `true` or `test`, occur in ordinary commands.
const SHORTEST_KNOWN_SECRET: usize = 8;

/// `argv` with `***` for each of `known_secrets` and for whatever else seems to be a secret.
pub fn mask_arguments(argv: &[OsString], known_secrets: &[OsString]) -> Vec<Vec<u8>> {
    // As one text, `--token X` is found alike in two arguments and inside a script.
    let arguments: Vec<_> = argv.iter().map(|argument| argument.as_bytes()).collect();
    let line = arguments.join(&0);
    let mut hidden = vec![false; line.len()];
    secrets(&line, &mut |range| hidden[range].fill(true));
    for secret in known_secrets
        .iter()
        .map(|secret| secret.as_bytes().trim_ascii())
    {
        if secret.len() >= SHORTEST_KNOWN_SECRET {
            memmem::find_iter(&line, secret).for_each(|at| hidden[at..][..secret.len()].fill(true));
        }
    }
    let mut start = 0;
    let masked = arguments.iter().map(|argument| {
        let hidden = &hidden[start..][..argument.len()];
        start += argument.len() + 1;
        masked(argument, hidden)
    });
    masked.collect()
}

fn masked(mut argument: &[u8], hidden: &[bool]) -> Vec<u8> {
    let mut out = Vec::with_capacity(argument.len());
    for run in hidden.chunk_by(PartialEq::eq) {
        let (part, rest) = argument.split_at(run.len());
        out.extend_from_slice(if run[0] { MASK } else { part });
        argument = rest;
    }
    out
}
