//! Session files: where they are, reading, appending, listing, searching and watching. Knows nothing of settings.

pub mod catalog;
pub mod folder;
mod lines;
mod lock;
mod moved;
mod reader;
pub mod search;
mod session_file;
mod sweep;
pub mod watch;
mod write;

pub use lock::Lock;
pub use reader::read_without_header;
pub use session_file::{Cursor, SessionFile};
pub use sweep::sweep;
pub use write::{delete, require_header, write_atomically};
