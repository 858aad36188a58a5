//! The ledger in the formats and transports of log systems.
//!
//! An [`Exporter`] writes events to a file or a pipe. A [`Shipper`] sends them to a
//! [`Destination`], at least once each, and [`lag`] tells how far behind that destination is.
#![forbid(unsafe_code)]

mod destination;
mod error;
mod export;
mod format;
mod ship;
mod transport;

pub use destination::{Destination, DestinationSettings};
pub use error::{Error, Result};
pub use export::{ExportFormat, Exporter};
pub use ship::{Background, Lag, Origin, Rejected, Rejection, Report, Shipper, lag, unshipped};
