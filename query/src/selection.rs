//! Which ledgers are read, and which part of them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use aixgate_ledger::{Error, Filter, Header, Reader, Result, SessionId, SessionInfo, State};

use crate::Opened;

/// Any number of ledger folders and bundles, read as one.
pub struct Ledgers {
    readers: Vec<Reader>,
    /// A ledger that the first session has yet to make.
    awaited: Option<PathBuf>,
    /// Whether this is the reader's own ledger, and not some that were named.
    is_own: bool,
    homes: OnceLock<Vec<PathBuf>>,
}

impl Ledgers {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let readers = paths.iter().map(|path| Reader::open(path));
        Ok(Self {
            readers: readers.collect::<Result<_>>()?,
            awaited: None,
            is_own: false,
            homes: OnceLock::new(),
        })
    }

    /// The reader's own ledger, which reads as empty until it exists.
    pub fn expect(path: PathBuf) -> Result<Self> {
        let mut ledgers = Self {
            readers: Vec::new(),
            awaited: Some(path),
            is_own: true,
            homes: OnceLock::new(),
        };
        ledgers.refresh().map(|()| ledgers)
    }

    fn refresh(&mut self) -> Result<()> {
        self.readers.iter_mut().try_for_each(Reader::refresh)?;
        match self.awaited.as_deref().map(Reader::open) {
            None | Some(Err(Error::NoLedger(_))) => {}
            Some(reader) => {
                self.readers.push(reader?);
                self.awaited = None;
            }
        }
        Ok(())
    }

    /// The session with this id or unique prefix of one, or the `last` to begin.
    pub fn select(&self, name: &str) -> Result<SessionInfo> {
        if let [reader] = &self.readers[..] {
            return reader.select(name);
        }
        let prefix = name.trim().to_ascii_uppercase();
        let mut found = self.sessions(&Filter::default());
        if prefix == "LAST" {
            found.drain(..found.len().saturating_sub(1));
        } else {
            found.retain(|info| !prefix.is_empty() && info.id.to_string().starts_with(&prefix));
        }
        match &found[..] {
            [only] => Ok(only.clone()),
            [] if prefix == "LAST" => Err(Error::Invalid(
                "no session is recorded yet; start one with `aixgate run`".into(),
            )),
            [] => Err(Error::Invalid(format!(
                "there is no session `{name}`; `aixgate audit sessions` lists them"
            ))),
            [first, second, ..] => Err(Error::Invalid(format!(
                "`{name}` is the start of {} session ids, such as {} and {}; give more of it",
                found.len(),
                first.id,
                second.id
            ))),
        }
    }

    /// What `~` stands for: the reader's home in their own ledger, and in any other the homes of
    /// those who were recorded. Finding those opens every session, once.
    pub fn homes(&self) -> &[PathBuf] {
        self.homes.get_or_init(|| {
            if self.is_own {
                return Vec::from_iter(std::env::home_dir());
            }
            let sessions = self.sessions(&Filter::default());
            let opened = sessions.iter().filter_map(|info| info.open().ok());
            let homes: BTreeSet<_> = opened.flat_map(|it| homes_of(it.header())).collect();
            homes.into_iter().collect()
        })
    }

    /// The place among the opened paths of the ledger that has most of this session.
    pub fn holder(&self, id: SessionId) -> Option<usize> {
        let only = Filter {
            session: Some(id),
            ..Filter::default()
        };
        let copies = self.readers.iter().enumerate();
        let copies = copies
            .filter_map(|(place, reader)| Some((place, fullness(&reader.sessions(&only).pop()?))));
        copies
            .max_by_key(|&(_, fullness)| fullness)
            .map(|(place, _)| place)
    }

    /// In the order they began. Of a session that two bundles of one machine hold, the fuller copy
    /// counts. One machine's session never stands in for another's, whatever id it claims.
    pub fn sessions(&self, filter: &Filter) -> Vec<SessionInfo> {
        let mut sessions: Vec<SessionInfo> = Vec::new();
        let mut places = HashMap::new();
        for reader in &self.readers {
            let machine = reader.key().map(|key| key.to_string());
            for info in reader.sessions(filter) {
                let place = *places
                    .entry((machine.clone(), info.id))
                    .or_insert(sessions.len());
                match sessions.get_mut(place) {
                    Some(known) if fullness(&info) > fullness(known) => *known = info,
                    Some(_) => {}
                    None => sessions.push(info),
                }
            }
        }
        if self.readers.len() > 1 {
            sessions.sort_by_key(|info| info.started);
        }
        sessions
    }
}

/// The first release did not record the home, so there it is each place where it usually is.
fn homes_of(header: &Header) -> Vec<PathBuf> {
    if let Some(home) = &header.home {
        return vec![home.into()];
    }
    let user = &header.user;
    let usual = match header.uid {
        0 => ["/root".into(), "/var/root".into()],
        _ => [format!("/home/{user}"), format!("/Users/{user}")],
    };
    let above = Path::new(&header.cwd).ancestors();
    let named = above.filter(|folder| folder.file_name().is_some_and(|name| name == &**user));
    (usual
        .iter()
        .map(Path::new)
        .chain(named.last())
        .map(Path::to_owned))
    .collect()
}

fn fullness(info: &SessionInfo) -> (bool, Option<u64>) {
    (info.state != State::Pruned, info.records)
}

/// What a command reads. A damaged session does not hide the others: reading goes on, and what
/// could not be read is kept for [`Self::take_faults`].
pub struct Selection {
    ledgers: Ledgers,
    filter: Filter,
    faults: Mutex<BTreeSet<String>>,
}

impl Selection {
    pub fn new(ledgers: Ledgers, filter: Filter) -> Self {
        let broken = ledgers.readers.iter().filter_map(Reader::finding);
        Self {
            faults: Mutex::new(broken.map(ToString::to_string).collect()),
            ledgers,
            filter,
        }
    }

    pub fn ledgers(&self) -> &Ledgers {
        &self.ledgers
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// Takes in the sessions that began or ended since the last look.
    pub fn refresh(&mut self) -> Result<()> {
        self.ledgers.refresh()
    }

    /// The sessions that the filter's times and id leave in question. No session's file is opened.
    pub fn sessions(&self) -> Vec<SessionInfo> {
        self.sessions_within(&self.filter)
    }

    pub(crate) fn sessions_within(&self, filter: &Filter) -> Vec<SessionInfo> {
        self.ledgers.sessions(filter)
    }

    /// `None` for a session that is pruned, damaged, or of another profile or project than the filter's.
    pub fn open(&self, info: &SessionInfo) -> Option<Opened> {
        if info.state == State::Pruned {
            return None;
        }
        let session = self.tolerate(info.open())?;
        let wanted = self.filter.matches_header(session.header());
        wanted.then(|| Opened::new(session))
    }

    /// Keeps an error as a fault.
    pub fn tolerate<T>(&self, result: Result<T>) -> Option<T> {
        let keep = |error: Error| {
            let mut faults = self.faults.lock().unwrap_or_else(PoisonError::into_inner);
            faults.insert(error.to_string());
        };
        result.map_err(keep).ok()
    }

    /// What could not be read so far.
    pub fn take_faults(&self) -> Vec<String> {
        let mut faults = self.faults.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *faults).into_iter().collect()
    }
}
