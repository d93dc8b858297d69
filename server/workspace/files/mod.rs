//! The project's files: their changes, restores, review and blame.

mod asking;
pub mod blame;
mod changes;
mod commit;
mod last;
mod restoring;
pub mod review;
