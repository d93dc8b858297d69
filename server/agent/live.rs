//! What a session is waiting for, while that lasts: a command with the end of its output, or a retry with its reason.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use macro_rules_attribute::apply;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Event, Owner, UserChannel};
use crate::{
    config::Config,
    error::{Error, ErrorKind, Result},
    text::{head, one_line, printable},
};

/// Also the time before an item first shows, so that a quick command does not flash.
pub const REDRAW_EVERY: Duration = Duration::from_millis(100);
/// This much of the end of an output is enough for what is shown.
pub const OUTPUT_BYTES: usize = 16 << 10;
/// A command counts as long from then on.
const LONG: Duration = Duration::from_secs(3);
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
    /// For `pi/background`, if it is a command that can go on as a job.
    pub job_id: Option<String>,
    /// It is a long one, and a steering message waits behind it. Offer the background.
    pub holds_up_steering: Option<bool>,
}

#[derive(Default)]
pub struct LiveItems(Vec<Entry>);

struct Entry {
    id: u64,
    title: String,
    text: String,
    clock: Clock,
    /// The id that it would have as a job, and the way to make it one.
    background: Option<(String, CancellationToken)>,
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
        let entry = Entry { id, title: one_line(title.chars(), 200), text: text.to_owned(), clock, background: None };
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

    pub fn offer_background(&self) -> BackgroundOffer<'_> {
        let (id, taken) = (format!("{:06x}", fastrand::u32(..1 << 24)), CancellationToken::new());
        let background = Some((id.clone(), taken.clone()));
        self.change(|entry| entry.background = background);
        BackgroundOffer { live: self, id, taken }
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

/// The user can send the command to the background until this is dropped.
pub struct BackgroundOffer<'a> {
    live: &'a Live,
    id: String,
    taken: CancellationToken,
}

impl BackgroundOffer<'_> {
    /// Gives the job's id.
    pub async fn taken(&self) -> String {
        self.taken.cancelled().await;
        self.id.clone()
    }
}

impl Drop for BackgroundOffer<'_> {
    fn drop(&mut self) {
        self.live.change(|entry| entry.background = None);
    }
}

impl Owner {
    /// One command, or all that run. The future ends when each is a job, or has ended after all.
    pub(super) fn send_to_background(&self, id: Option<String>) -> impl Future<Output = Result<()>> + use<> {
        let sent = self.ask(move |state| {
            let offers = state.live.0.iter().filter_map(|entry| entry.background.as_ref());
            let named = offers.filter(|(own, _)| id.as_ref().is_none_or(|id| id == own));
            Vec::from_iter(named.inspect(|(_, taken)| taken.cancel()).map(|(id, _)| id.clone()))
        });
        let owner = self.clone();
        async move {
            let sent = sent.await.ok_or_else(Error::bug)?;
            owner.until(|now| now.commands.iter().all(|id| !sent.contains(id))).await;
            let is_job = owner.snapshot().own.jobs.iter().any(|job| sent.contains(&job.id));
            if is_job { Ok(()) } else { Err(ErrorKind::NotFound.because("No command is running.")) }
        }
    }
}

impl LiveItems {
    pub fn commands(&self) -> Vec<String> {
        self.0.iter().filter_map(|entry| Some(entry.background.as_ref()?.0.clone())).collect()
    }

    pub fn items(&self, steering_waits: bool) -> Vec<LiveItem> {
        let is_long = |it: &Entry| matches!(it.clock, Clock::Since(start) if start.elapsed() >= LONG);
        let shown = |it: &Entry| LiveItem {
            title: it.title.clone(),
            text: it.text.clone(),
            clock: it.clock.read(),
            job_id: it.background.as_ref().map(|(id, _)| id.clone()),
            holds_up_steering: (steering_waits && it.background.is_some() && is_long(it)).then_some(true),
        };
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
