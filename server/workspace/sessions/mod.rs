//! Sessions as a whole: finding, opening, showing, copying, exporting and deleting them.

mod copying;
mod deleting;
mod export_and_share;
mod follow;
mod listing;
pub mod opening;
pub mod origins;
mod pins_and_archive;
mod secrets;
pub mod shown;
pub mod status;
