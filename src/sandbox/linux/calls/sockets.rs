//! Recording each `connect`, and refusing those that lead to a unix socket of the host's.

use std::io;
use std::path::Path;

use super::{Calls, socket_owner};
use crate::gate::{Caller, Peer};
use crate::sandbox::linux::address::Address;
use crate::sandbox::linux::origins::Origins;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::tracing::Syscall;

impl Calls {
    /// The kernel reads the address again, and another thread can change it meanwhile. So this gives
    /// a record and a clean refusal, and the barriers are elsewhere: a host's socket seen through the
    /// view is a name with nothing behind it, and Landlock or a network namespace guards the others.
    pub(super) fn connect(
        &self,
        thread: Thread,
        call: &Syscall,
        origins: &Origins,
    ) -> io::Result<()> {
        let [socket, address, length, ..] = call.args;
        let mut raw = [0; size_of::<libc::sockaddr_storage>()];
        let raw = &mut raw[..(length as u32 as usize).min(size_of::<libc::sockaddr_storage>())];
        thread.read(address, raw)?;

        let by = self.callers.of(thread);
        match Address::parse(raw) {
            // The proxy records what is asked of it.
            Some(Address::Network(address)) if self.gate.is_proxy(address) => {
                let _ = origins.note(&by, socket as i32);
                Ok(())
            }
            Some(Address::Network(address)) => self.gate.connect_directly(&by, address),
            Some(Address::Abstract(name)) => {
                let made_inside =
                    socket_owner::abstract_name_is_inside(thread, name).unwrap_or(false);
                self.gate
                    .connect(&by, &Peer::Abstract { name, made_inside })
            }
            Some(Address::Path(path)) => self.connect_by_path(&by, thread, path),
            None => Ok(()),
        }
    }

    fn connect_by_path(&self, by: &Caller, thread: Thread, path: &Path) -> io::Result<()> {
        let path = thread.absolute(libc::AT_FDCWD, path)?;
        // If the socket is missing or hidden, the view will say so and record it.
        let Some((path, mut made_inside)) = self.backend.files().socket(&path) else {
            return Ok(());
        };
        if !made_inside && self.gate.is_writable_directly(&path) {
            made_inside = match socket_owner::path_is_inside(thread, &path) {
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    return Err(error);
                }
                found => found.unwrap_or(false),
            };
        }
        let path = &path;
        self.gate.connect(by, &Peer::Socket { path, made_inside })
    }
}
