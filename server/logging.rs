//! The log, on stderr. Its lines hold ids, kinds, counts and times: never a key, and never conversation text.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// `PITREE_LOG` is a level, from `off` to `trace`. Libraries stay silent, since they would log headers and bodies.
pub fn start() {
    let given = crate::config::log_level().map(|level| level.parse::<LevelFilter>());
    let level = given.as_ref().and_then(|level| level.as_ref().ok().copied()).unwrap_or(LevelFilter::WARN);
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("pitree", level)).init();
    if let Some(Err(_)) = given {
        tracing::warn!("PITREE_LOG must be one of off, error, warn, info, debug and trace");
    }
    // A panic's message may quote the text that it was working on.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        tracing::error!(place, "pitree ran into a bug");
    }));
}
