//! The values that the sources have given, each kept until it expires or a server refuses it.

use std::sync::Arc;
use std::time::Instant;

use super::mask::Mask;
use super::source::{Token, fetch};
use crate::policy::credentials::Credential;
use crate::resolve::credentials::sources::Programs;

/// In seconds: a token that is about to expire might do so on its way.
const MARGIN: i64 = 30;

pub struct Tokens {
    programs: Programs,
    /// For each credential. The lock is held while its source runs, so that it runs once at a time.
    latest: Vec<tokio::sync::Mutex<Option<Fetched>>>,
    /// Of every value so far: an earlier one may still be good, and a server may have kept it.
    mask: parking_lot::Mutex<Mask>,
}

struct Fetched {
    at: Instant,
    result: Result<Arc<Token>, String>,
}

impl Tokens {
    pub fn new(count: usize, programs: Programs) -> Self {
        Self {
            programs,
            latest: (0..count).map(|_| Default::default()).collect(),
            mask: Default::default(),
        }
    }

    pub fn mask(&self) -> Mask {
        self.mask.lock().clone()
    }

    /// The value for a request that began at `since`, other than one that was `refused`. Whatever
    /// the source has said since then stands, so that a request runs it once at most.
    pub async fn get(
        &self,
        (place, credential): (usize, &Credential),
        since: Instant,
        refused: Option<&Arc<Token>>,
    ) -> Result<Arc<Token>, String> {
        let mut latest = self.latest[place].lock().await;
        let is_good = |token: &Arc<Token>| {
            let soon = jiff::Timestamp::now().as_second() + MARGIN;
            Some(token) != refused && token.expires.is_none_or(|end| end > soon)
        };
        if let Some(Fetched { at, result }) = &*latest
            && (*at >= since || result.as_ref().is_ok_and(is_good))
        {
            return result.clone();
        }
        let result = fetch(&credential.login.sources, &self.programs).await;
        (result.iter()).for_each(|token| self.mask.lock().add_secret(&token.secret));
        let (at, result) = (Instant::now(), result.map(Arc::new));
        latest.insert(Fetched { at, result }).result.clone()
    }
}
