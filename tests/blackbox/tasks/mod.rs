//! Real coding tasks under the claude-code profile, each compared with its result outside.
//! `scripts/tools/toolchains` installs the toolchains and makes the registries.

mod compiled;
mod files;
mod git;
mod node;
mod python;
mod rust;
mod servers;
mod task;
