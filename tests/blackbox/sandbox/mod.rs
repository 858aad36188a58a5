//! `aixgate run`: what the command sees, how it starts and ends, and what is recorded of it.

mod changes;
mod events;
mod layers;
mod lifetime;
mod notes;
mod secrets;
mod summary;
mod terminal;
mod tracing;
