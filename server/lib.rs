//! The inside of the `pitree` program. Nothing here is a public API: use the protocol or the command line.
#![doc(hidden)]

#[macro_use]
mod wire;
#[macro_use]
mod lenient;

mod agent;
mod api;
mod blame;
mod checkpoint;
mod cli;
mod config;
mod data;
mod error;
mod export;
mod git;
mod input;
mod logging;
mod lsp;
mod platform;
mod provider;
mod session;
mod store;
mod text;
mod timeline;
mod workspace;

pub use cli::{Arguments, run};
pub use logging::start as start_logging;

pub async fn serve(arguments: Arguments) -> u8 {
    lsp::serve(arguments.options(), arguments.selection()).await
}
