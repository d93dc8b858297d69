//! The project's files: their changes, restores, review and blame.

mod asking;
pub mod blame;
mod changes;
mod restoring;
mod review;
