//! What particular programs need in order to work: the launched command, the agents and ssh.

pub mod advice;
pub mod claude_on_macos;
pub mod moved_state;
pub mod needs;
pub mod neighbours;
pub mod package;
pub mod pre_commit;
pub mod ssh;
pub mod variables;
pub mod workspace;
