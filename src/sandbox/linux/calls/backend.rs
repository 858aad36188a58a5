//! What the decisions on trapped calls need of the backend that is in use.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::files::Files;
use crate::sandbox::linux::broker::{Broker, Redirect};
use crate::sandbox::linux::origins::Origins;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::programs::Catalog;
use crate::sandbox::linux::tracing::Syscall;
use crate::sandbox::linux::view::View;

#[derive(Clone)]
pub enum Serving {
    View(Arc<View>, Origins),
    Broker(Arc<Broker>),
}

impl Serving {
    /// For when no process is left inside.
    pub fn end(&self) {
        match self {
            Self::View(view, _) => view.end(),
            Self::Broker(broker) => broker.end(),
        }
    }

    pub(super) fn files(&self) -> &Files {
        match self {
            Self::View(view, _) => &view.files,
            Self::Broker(broker) => &broker.files,
        }
    }

    pub(super) fn catalog(&self) -> &Catalog {
        match self {
            Self::View(view, _) => &view.catalog,
            Self::Broker(broker) => &broker.catalog,
        }
    }

    /// A path that /proc gave, as the sandbox spells it.
    pub(super) fn inside_path(&self, path: PathBuf) -> PathBuf {
        match self {
            Self::View(..) => path,
            Self::Broker(broker) => broker.inside_path(path),
        }
    }

    pub(super) fn before_exec(
        &self,
        thread: Thread,
        call: &Syscall,
    ) -> io::Result<Option<Redirect>> {
        match self {
            Self::View(view, _) => {
                // A new program must see all that the host did before it was started.
                view.catch_up();
                Ok(None)
            }
            Self::Broker(broker) => broker.before_exec(thread, call),
        }
    }

    pub(super) fn after_exec(&self, process: Thread) -> io::Result<()> {
        match self {
            Self::View(..) => Ok(()),
            Self::Broker(broker) => broker.after_exec(process),
        }
    }
}
