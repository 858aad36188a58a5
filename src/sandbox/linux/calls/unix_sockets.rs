//! Making unix sockets for the command, on kernels whose Landlock has no scopes.
//!
//! Each is made in an empty network namespace, from where it can name none of the host's abstract
//! sockets. A tracer cannot hand a descriptor over, so these calls arrive on a seccomp listener.

use std::io;
use std::os::fd::OwnedFd;

use crate::sandbox::linux::channel::{Helper, HelperRequest};
use crate::sandbox::linux::listener::{Call, Listener};

/// Answers calls until no process is left to make any.
pub fn serve(listener: OwnedFd, helper: Helper) -> io::Result<()> {
    let serve = move || {
        let listener = Listener::new(listener);
        while let Some(call) = listener.next() {
            if let Err(error) = make(&call, &helper) {
                call.fail(error);
            }
        }
    };
    let thread = std::thread::Builder::new().name("unix sockets".into());
    thread.spawn(serve).map(drop)
}

fn make(call: &Call, helper: &Helper) -> io::Result<()> {
    let [_, kind, _, results, ..] = call.data.args;
    let (kind, pair) = (kind as i32, i64::from(call.data.nr) == libc::SYS_socketpair);
    let close_on_exec = kind & libc::SOCK_CLOEXEC != 0;
    match &helper.run(&HelperRequest::UnixSocket { kind, pair })?[..] {
        [only] => call.return_descriptor(only, close_on_exec)?,
        both => {
            let mut numbers = Vec::new();
            for socket in both {
                numbers.extend(call.give(socket, close_on_exec)?.to_ne_bytes());
            }
            call.thread.write(results, &numbers)?;
            call.give_value(0);
        }
    }
    Ok(())
}
