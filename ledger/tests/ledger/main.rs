//! Tests of the ledger through its public interface and its documented storage format.

mod recording;
mod support;
