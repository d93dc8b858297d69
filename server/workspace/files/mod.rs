//! The project's files: their changes, restores, review and blame.

pub mod blame;
mod changes;
mod restoring;
mod review;
