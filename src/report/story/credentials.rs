//! What was done with each credential.

use aixgate_ledger::{CredentialRequest, StoredEvent, text};

/// The agent decides how many different things it does.
const MOST_KEPT: usize = 1000;
/// Before a large push, git tries its login with a request of this many bytes.
const GIT_PROBE: u64 = 4;

/// The weightiest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deed {
    Pushed,
    Sent,
    Fetched,
    Read,
    Failed,
}

/// Requests of one kind, with one credential, to one place.
pub struct Use {
    pub credential: String,
    pub deed: Deed,
    /// A repository, or else a host.
    pub place: String,
    pub times: u64,
    /// That of the first.
    pub step: Option<u32>,
}

#[derive(Default)]
pub struct Uses(pub Vec<Use>);

impl Deed {
    pub fn words(self) -> &'static str {
        match self {
            Self::Pushed => "pushed to",
            Self::Sent => "sent to",
            Self::Fetched => "fetched from",
            Self::Read => "read from",
            Self::Failed => "got an error from",
        }
    }
}

impl Uses {
    /// Only the end of a request counts, as only that says what came of it.
    pub fn add(&mut self, event: &StoredEvent, request: CredentialRequest, step: Option<u32>) {
        let Some((deed, repository)) = deed(&request) else {
            return;
        };
        let target = text(event.target);
        let host = target.strip_suffix(":443").unwrap_or(&target);
        let place = format!(
            "{host}{}",
            repository.strip_suffix(".git").unwrap_or(repository)
        );
        let is_alike = |it: &&mut Use| {
            it.deed == deed && it.place == place && it.credential == request.credential
        };
        // A push has room of its own, so that a flood of other things cannot hide one.
        let has_room = self.0.len() < MOST_KEPT * if deed == Deed::Pushed { 2 } else { 1 };
        match self.0.iter_mut().find(is_alike) {
            Some(known) => known.times += 1,
            None if has_room => self.0.push(Use {
                credential: request.credential.into(),
                deed,
                place,
                times: 1,
                step,
            }),
            None => {}
        }
    }
}

/// With it comes the path of the repository, if it is git's.
fn deed<'a>(request: &CredentialRequest<'a>) -> Option<(Deed, &'a str)> {
    let traffic = request.traffic?;
    let (folder, name) = request.path.rsplit_once('/').unwrap_or_default();
    Some(match (request.method, name) {
        _ if request.status.is_none_or(|status| status >= 400) => (Deed::Failed, ""),
        ("POST", "git-receive-pack" | "git-upload-pack") if request.status != Some(200) => {
            return None;
        }
        ("POST", "git-receive-pack") if traffic.sent <= GIT_PROBE => return None,
        ("POST", "git-receive-pack") => (Deed::Pushed, folder),
        ("POST", "git-upload-pack") => (Deed::Fetched, folder),
        ("GET" | "HEAD" | "OPTIONS", _) => (Deed::Read, ""),
        _ => (Deed::Sent, ""),
    })
}
