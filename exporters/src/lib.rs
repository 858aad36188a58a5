//! The ledger in the formats and transports of log systems.
//!
//! An [`Exporter`] writes events to a file or a pipe. A [`Shipper`] sends them to a
//! [`Destination`], at least once each, and [`lag`] tells how far behind that destination is.
//! A [`Fleet`] checks what a destination received against the keys of those who sent it.
#![forbid(unsafe_code)]

mod destination;
mod digest;
mod error;
mod export;
mod fleet;
mod format;
mod ship;
mod transport;

pub use destination::{Destination, DestinationSettings};
pub use error::{Error, Result};
pub use export::{ExportFormat, Exporter};
pub use fleet::{Fleet, FleetOptions, FleetReport, Machine, Problem, Standing};
#[cfg(feature = "parquet")]
pub use format::parquet::ParquetFile;
pub use ship::{
    Background, Lag, Origin, Rejected, Rejection, Report, Shipper, hand_over, lag, unshipped,
};
