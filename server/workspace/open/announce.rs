//! Tells the client what has become of a session's file, whoever wrote it.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{
    agent::{Cause, Event, Runner},
    error::Result,
    session::{EntryId, Ix, Problem, Session},
    text::{counted, one_line},
};

pub struct Announcer {
    runner: Arc<Runner>,
    announced: Mutex<Announced>,
}

#[derive(Default)]
struct Announced {
    /// The user is deleting the session, which is no news to them.
    is_silent: bool,
    revision: u64,
    problems: usize,
    /// Until another program has written after it.
    our_last_write: Option<Write>,
}

struct Write {
    /// How many entries the session had afterwards.
    entries: usize,
    last_said: Option<EntryId>,
}

fn last_said(session: &Session, leaf: Option<Ix>) -> Option<EntryId> {
    session.id(session.ancestry(leaf).find(|&ix| session[ix].kind.is_conversation()))
}

fn describe(first: &Problem, count: usize) -> String {
    let message = one_line(first.message.chars(), 500);
    match first.line {
        0 => message,
        line => format!(
            "This session's file has {} (line {line}: {message}) All that is intact is shown; repair writes a mended copy.",
            counted(count, "problem", "problems")
        ),
    }
}

impl Announcer {
    pub fn new(runner: Arc<Runner>) -> Self {
        Self { announced: Mutex::new(Announced { revision: runner.file.revision(), ..Announced::default() }), runner }
    }

    fn warn(&self, message: &str) {
        self.runner.owner.event(None, Event::warning(message));
    }

    /// Nothing more is announced, unless `delete` fails.
    pub fn falling_silent(&self, delete: impl FnOnce() -> Result<()>) -> Result<()> {
        self.announced.lock().is_silent = true;
        delete().inspect_err(|_| self.announced.lock().is_silent = false)
    }

    /// After a run or a move that ended at `leaf`.
    pub fn wrote(&self, leaf: Option<&EntryId>) {
        let session = self.runner.file.session();
        let last_said = last_said(&session, leaf.and_then(|id| session.lookup(id)));
        self.announced.lock().our_last_write = Some(Write { entries: session.nodes.len(), last_said });
        self.announce();
    }

    /// Tells the client if the session has changed since it was last told.
    pub fn announce(&self) {
        let Runner { file, owner, .. } = &*self.runner;
        let (revision, problems, session) = (file.revision(), file.problems(), file.session());
        let mut announced = self.announced.lock();
        if announced.is_silent {
            return;
        }
        if let Some(first) = problems.get(announced.problems) {
            self.warn(&describe(first, problems.len()));
        }
        announced.problems = problems.len();
        // What is written during a run is the run's own.
        if !owner.is_running()
            && let Some(ours) = &announced.our_last_write
            && let Some(outside) = session
                .all()
                .skip(ours.entries)
                .find(|&ix| session[ix].kind.is_conversation() && !session[ix].is_of_attempt())
        {
            if last_said(&session, session[outside].parent) != ours.last_said {
                self.warn(
                    "Another program went on from a different point, so the conversation branched; nothing is lost. \
                     A Pi that is open sees what you did here only after /resume.",
                );
            }
            announced.our_last_write = None;
        }
        if std::mem::replace(&mut announced.revision, revision) != revision {
            owner.announce(Cause::Changed);
        }
    }
}
