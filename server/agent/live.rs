//! What a session is waiting for, while that lasts: a command with the end of its output, or a retry with its reason.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use macro_rules_attribute::apply;
use tokio_util::task::AbortOnDropHandle;

use super::{Event, UserChannel};
use crate::{
    config::Config,
    text::{head, one_line, printable},
};

/// Also the time before an item first shows, so that a quick command does not flash.
pub const REDRAW_EVERY: Duration = Duration::from_millis(100);
/// This much of the end of an output is enough for what is shown.
pub const OUTPUT_BYTES: usize = 16 << 10;
const SHOWN_LINES: usize = 12;
const LINE_BYTES: usize = 400;

#[apply(wire)]
#[derive(PartialEq)]
pub struct LiveItem {
    /// One line.
    pub title: String,
    /// Plain text: the last lines of the output, or the reason.
    pub text: String,
    /// Such as `1 min 5 s`, or `in 4 s`.
    pub clock: String,
}

#[derive(Default)]
pub struct LiveItems(Vec<Entry>);

struct Entry {
    id: u64,
    title: String,
    text: String,
    clock: Clock,
}

enum Clock {
    Since(Instant),
    Until(Instant),
    Ended(String),
}

/// An item, which is shown until this is dropped.
pub struct Live {
    id: u64,
    user: UserChannel,
    _redrawing: AbortOnDropHandle<()>,
}

impl Live {
    pub fn command(user: &UserChannel, title: &str) -> Self {
        Self::start(user, title, "", Clock::Since(Instant::now()))
    }

    /// Also sends the `retry` event.
    pub fn retry(user: &UserChannel, attempt: u32, attempts: u32, delay: Duration, message: String) -> Self {
        let title = format!("Retry {attempt} of {attempts}");
        let reason = one_line(message.chars(), 1000);
        user.event(Event::Retry { attempt, attempts, delay_ms: delay.as_millis() as u64, message });
        Self::start(user, &title, &reason, Clock::Until(Instant::now() + delay))
    }

    fn start(user: &UserChannel, title: &str, text: &str, clock: Clock) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let entry = Entry { id, title: one_line(title.chars(), 200), text: text.to_owned(), clock };
        user.runner.owner.tell(|state| state.live.0.push(entry));
        let shared = user.clone();
        let redrawing = tokio::spawn(async move {
            loop {
                tokio::time::sleep(REDRAW_EVERY).await;
                shared.runner.owner.show_live(shared.run);
            }
        });
        Self { id, user: user.clone(), _redrawing: AbortOnDropHandle::new(redrawing) }
    }

    /// `output` is all so far, or its end.
    pub fn show(&self, config: &Arc<Config>, output: &str) {
        let end = &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES))..];
        let text = last_lines(&config.scrub(end));
        self.change(|entry| entry.text = text);
    }

    /// Puts how it ended in the clock's place.
    pub fn end(&self, ending: &str) {
        let clock = Clock::Ended(ending.to_owned());
        self.change(|entry| entry.clock = clock);
    }

    fn change(&self, change: impl FnOnce(&mut Entry) + Send + 'static) {
        let id = self.id;
        self.user.runner.owner.tell(move |state| {
            if let Some(entry) = state.live.0.iter_mut().find(|entry| entry.id == id) {
                change(entry);
            }
        });
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let (id, owner) = (self.id, &self.user.runner.owner);
        owner.tell(move |state| state.live.0.retain(|entry| entry.id != id));
        owner.show_live(self.user.run);
    }
}

impl LiveItems {
    pub fn items(&self) -> Vec<LiveItem> {
        let shown = |it: &Entry| LiveItem { title: it.title.clone(), text: it.text.clone(), clock: it.clock.read() };
        self.0.iter().map(shown).collect()
    }
}

impl Clock {
    fn read(&self) -> String {
        match self {
            Self::Since(start) => duration(start.elapsed().as_secs()),
            Self::Until(end) => match end.saturating_duration_since(Instant::now()).as_secs_f64().ceil() as u64 {
                0 => "now".into(),
                seconds => format!("in {}", duration(seconds)),
            },
            Self::Ended(ending) => ending.clone(),
        }
    }
}

fn duration(seconds: u64) -> String {
    if seconds < 60 { format!("{seconds} s") } else { format!("{} min {} s", seconds / 60, seconds % 60) }
}

/// Of a line that a progress bar draws again and again, the last drawing counts.
fn last_lines(output: &str) -> String {
    let drawn = |line: &str| printable(line.rsplit('\r').find(|drawing| !drawing.is_empty()).unwrap_or_default());
    let mut lines: Vec<_> = output.trim_end().lines().rev().take(SHOWN_LINES).map(drawn).collect();
    lines.reverse();
    lines.iter().map(|line| head(line, LINE_BYTES)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_shown_as_a_terminal_would_end_up_showing_it() {
        assert_eq!(last_lines("\x1b[32mok\x1b[0m\r\n10%\r50%\r"), "ok\n50%");
        let long: String = (1..=100).map(|line| format!("{line}\n")).collect();
        assert_eq!(last_lines(&long).replace('\n', " "), "89 90 91 92 93 94 95 96 97 98 99 100");
    }
}
