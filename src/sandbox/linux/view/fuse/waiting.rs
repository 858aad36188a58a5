//! Requests that may have to wait for the user, which they do on a thread of their own.

use std::io;

use fuser::{INodeNo, Request};

use super::Adapter;
use crate::gate::Ask;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::view::{View, spawn};

impl Adapter {
    /// Does `work` on a node, again after each question, and gives its outcome to `finish`.
    pub(super) fn answer_or_ask<R: Send + 'static, T: 'static>(
        &self,
        (request, node, mut reply): (&Request, INodeNo, R),
        work: impl Fn(&View, Thread, &mut R) -> io::Result<T> + Send + 'static,
        finish: impl FnOnce(R, io::Result<T>) + Send + 'static,
    ) {
        let _turn = self.turn(request);
        let thread = Thread(request.pid());
        let mut ask = match work(&self.view, thread, &mut reply).map_err(io::Error::downcast::<Ask>)
        {
            Err(Ok(ask)) => ask,
            Err(Err(error)) => return finish(reply, Err(error)),
            Ok(done) => return finish(reply, Ok(done)),
        };
        let (view, slow) = (self.view.clone(), self.view.notices.slow_request(node.0));
        // If there is no thread to be had, dropping the reply answers EIO.
        let _ = spawn("waiting", move || {
            let outcome = loop {
                if let Err(error) = view.gate.ask(ask, || thread.is_told_to_end()) {
                    break Err(error);
                }
                let _ = view.refresh_way_to(node.0);
                match work(&view, thread, &mut reply).map_err(io::Error::downcast) {
                    Err(Ok(again)) => ask = again,
                    Err(Err(error)) => break Err(error),
                    Ok(done) => break Ok(done),
                }
            };
            finish(reply, outcome);
            drop(slow);
        });
    }
}
