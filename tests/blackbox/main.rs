//! Tests of the real binary on the real kernel, run as an unprivileged user.
//! They are one program, because linking is slow. `scripts/test` sets up what they need.

mod agents;
mod auditing;
mod credentials;
mod doctor;
mod forensics;
mod full_disk;
mod held;
mod kept;
mod launch;
mod machines;
mod manual;
mod network;
mod offline;
mod policy;
mod processes;
mod prompt;
mod pty;
mod recording;
mod repl;
mod sandbox;
mod shipping;
mod tasks;
mod view;
mod world;
