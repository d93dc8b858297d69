//! Times as Pi writes them: ISO 8601 on entries, milliseconds on messages.

use jiff::{Timestamp, tz::TimeZone};

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn parse(iso: &str) -> Option<i64> {
    iso.parse::<Timestamp>().ok().map(Timestamp::as_millisecond)
}

pub fn iso(milliseconds: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

fn formatted(milliseconds: i64, format: &str) -> String {
    let time = Timestamp::from_millisecond(milliseconds).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    time.strftime(format).to_string()
}

/// `Dec 25 14:03`. Like the next three, it is in the user's time zone.
pub fn local(milliseconds: i64) -> String {
    formatted(milliseconds, "%b %-d %H:%M")
}

/// `2025-11-20 14:03`.
pub fn dated(milliseconds: i64) -> String {
    formatted(milliseconds, "%Y-%m-%d %H:%M")
}

/// `14:03`.
pub fn clock(milliseconds: i64) -> String {
    formatted(milliseconds, "%H:%M")
}

/// `Thu 20 Nov 2025`.
pub fn day(milliseconds: i64) -> String {
    formatted(milliseconds, "%a %-d %b %Y")
}

/// `now`, `5m`, `3h`, `12d`, `4mo`, `2y`.
pub fn age(milliseconds: i64) -> String {
    match now().saturating_sub(milliseconds) / 60_000 {
        ..1 => "now".into(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..1440 => format!("{}h", minutes / 60),
        minutes @ 1440..86_400 => format!("{}d", minutes / 1440),
        minutes @ 86_400..525_600 => format!("{}mo", minutes / 43_200),
        minutes => format!("{}y", minutes / 525_600),
    }
}
