//! Tests of the ledger through its public interface and its documented storage format.

mod anchors;
mod crashes;
mod damage;
mod fixture;
mod mirror;
mod pruning;
mod python;
mod raw;
mod reading;
mod recording;
mod support;
mod tampering;
