//! A session's comments on lines, until a prompt has them. A project's are in one file, which all its editors change.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashSet;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::project_key;
use crate::{
    error::Result,
    session::{Header, Kind, Session, time},
    store::SessionFile,
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredComment {
    pub id: String,
    pub text: String,
    pub path: String,
    /// The file as it was, by which its lines are found again in any other version.
    pub file: String,
    pub lines: Range<usize>,
    /// The same lines and those that they replaced, as a diff, if they were a change.
    pub diff: Option<String>,
    /// When it was last sent, and how it is in the prompt.
    pub sent: Option<(i64, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfSession {
    session: String,
    /// Where the session's file will be, if it had none yet.
    unsaved_session: Option<PathBuf>,
    comments: Vec<StoredComment>,
}

#[derive(Default, Serialize, Deserialize)]
struct CommentFile {
    sessions: Vec<OfSession>,
}

pub struct SessionComments {
    session: Arc<SessionFile>,
    file: PathBuf,
    /// If the session is ephemeral.
    unstored: Mutex<Vec<StoredComment>>,
    /// The ids of those that a prompt on its way has taken.
    taken: Mutex<HashSet<String>>,
}

/// Unless the prompt was recorded, dropping this gives them back.
pub struct TakenComments {
    owner: Arc<SessionComments>,
    pub comments: Vec<StoredComment>,
}

impl StoredComment {
    /// Another editor must know too, and the server may be killed at any time.
    fn was_recorded(&self, session: &Session) -> bool {
        let Some((time, block)) = &self.sent else { return false };
        let later = session.all().rev().filter(|&ix| session[ix].kind == Kind::User);
        later.take_while(|&ix| session[ix].time >= *time).any(|ix| session.text(ix).is_ok_and(|it| it.contains(block)))
    }
}

fn file_of(data_folder: &Path, session: &Header) -> PathBuf {
    data_folder.join("comments").join(format!("{}.json", project_key(&session.cwd)))
}

impl SessionComments {
    /// For a session that was deleted for good.
    pub fn forget(data_folder: &Path, deleted: &Header) -> Result<()> {
        let (path, is_own) = (file_of(data_folder, deleted), |it: &OfSession| it.session == deleted.id);
        if !super::read::<CommentFile>(&path)?.is_some_and(|file| file.sessions.iter().any(is_own)) {
            return Ok(());
        }
        super::change(&path, |file: &mut CommentFile| file.sessions.retain(|it| !is_own(it)))
    }

    pub fn new(data_folder: &Path, session: Arc<SessionFile>) -> Arc<Self> {
        let file = file_of(data_folder, &session.session().header);
        Arc::new(Self { session, file, unstored: Mutex::default(), taken: Mutex::default() })
    }

    /// A session that never got a file cannot be opened again, so its comments go to the next one without a file.
    fn owns(&self, id: &str, stored: &OfSession) -> bool {
        let is_orphan = || stored.unsaved_session.as_ref().is_some_and(|path| !path.exists());
        stored.session == id || (!self.session.is_on_disk() && is_orphan())
    }

    /// Those that the next prompt would take, oldest first.
    pub fn list(&self) -> Result<Vec<StoredComment>> {
        let mut comments = self.unstored.lock().clone();
        let stored = if self.session.path.is_some() { super::read::<CommentFile>(&self.file)? } else { None };
        let all = stored.unwrap_or_default().sessions;
        if all.is_empty() && comments.is_empty() {
            return Ok(comments);
        }
        let session = self.session.session();
        comments.extend(all.into_iter().filter(|it| self.owns(&session.header.id, it)).flat_map(|it| it.comments));
        comments.retain(|it| !self.taken.lock().contains(&it.id) && !it.was_recorded(&session));
        Ok(comments)
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut Vec<StoredComment>) -> R) -> Result<R> {
        let Some(path) = &self.session.path else { return Ok(change(&mut self.unstored.lock())) };
        let session = self.session.session();
        super::change(&self.file, |file: &mut CommentFile| {
            let own = file.sessions.extract_if(.., |it| self.owns(&session.header.id, it));
            let mut comments = Vec::from_iter(own.flat_map(|it| it.comments).filter(|it| !it.was_recorded(&session)));
            let result = change(&mut comments);
            let unsaved_session = (!self.session.is_on_disk()).then(|| path.clone());
            let own = OfSession { session: session.header.id.clone(), unsaved_session, comments };
            file.sessions.extend(Some(own).filter(|own| !own.comments.is_empty()));
            result
        })
    }

    /// Takes out all, for a copy that takes the session's place.
    pub fn remove_all(&self) -> Result<Vec<StoredComment>> {
        if self.list()?.is_empty() { Ok(Vec::new()) } else { self.change(std::mem::take) }
    }

    /// `None` if there are none.
    pub fn take(self: &Arc<Self>) -> Result<Option<TakenComments>> {
        let mut comments = self.list()?;
        comments.retain(|comment| self.taken.lock().insert(comment.id.clone()));
        Ok((!comments.is_empty()).then(|| TakenComments { owner: self.clone(), comments }))
    }
}

impl TakenComments {
    /// With what the prompt has for each.
    pub fn note_sent(&self, blocks: &[String]) -> Result<()> {
        self.owner.change(|stored| {
            for (taken, block) in self.comments.iter().zip(blocks) {
                let same = stored.iter_mut().filter(|it| it.id == taken.id);
                same.for_each(|it| it.sent = Some((time::now(), block.clone())));
            }
        })
    }

    pub fn recorded(&self) -> Result<()> {
        self.owner.change(|stored| stored.retain(|it| self.comments.iter().all(|taken| taken.id != it.id)))
    }
}

impl Drop for TakenComments {
    fn drop(&mut self) {
        self.owner.taken.lock().retain(|id| self.comments.iter().all(|taken| taken.id != *id));
    }
}
