//! What the user types: its drafts, completions and attachments, and sending it.

pub mod attachments;
mod comments;
mod completion;
mod drafts;
pub mod history;
mod mentioned;
mod own_commands;
pub mod sending;
mod shell_line;
mod submit;

pub use comments::STAND_IN_START;
