//! The drafts of an open session. They change in memory, at once and so in the order asked, and are then written.

use std::{
    fs,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Draft, DraftFiles, DraftPlace, Drafts, StoredDraft, draft_list::DraftList, editor_draft_file};
use crate::{
    error::{Error, Result},
    session::{EntryId, Kind, Session},
    store::SessionFile,
};

/// An editor that reloads may start its new server before the old one has ended. The drafts of an editor that ends
/// later than this are left for its next start.
const HANDOVER: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct SessionDrafts(Arc<Shared>);

struct Shared {
    handle: String,
    session: Arc<SessionFile>,
    state: Mutex<State>,
    /// `None` for an ephemeral session. It is locked before `state`.
    disk: Option<Mutex<Disk>>,
    on_change: Box<dyn Fn(Drafts) + Send + Sync>,
}

#[derive(Default)]
struct State {
    list: DraftList,
    revision: u64,
    /// When a client first asked for them. Until then nothing is taken over.
    shown_since: Option<Instant>,
    /// Only prompts that wait to run are kept here then.
    editor_has_gone: bool,
}

struct Disk {
    files: DraftFiles,
    written_revision: u64,
}

impl SessionDrafts {
    pub fn new(
        handle: String,
        session: Arc<SessionFile>,
        files: DraftFiles,
        on_change: impl Fn(Drafts) + Send + Sync + 'static,
    ) -> Self {
        let disk = session.path.is_some().then(|| Mutex::new(Disk { files, written_revision: 0 }));
        Self(Arc::new(Shared { handle, session, state: Mutex::default(), disk, on_change: Box::new(on_change) }))
    }

    /// A client shows them from now on.
    pub fn show(&self) {
        self.0.state.lock().shown_since.get_or_insert_with(Instant::now);
    }

    /// For a client that draws the box from them. From then on only the user changes that.
    pub fn shown(&self) -> Drafts {
        let mut state = self.0.state.lock();
        state.list.is_box_in_use = true;
        state.list.shown(&self.0.handle, state.revision)
    }

    /// For a session that closes: what comes back now is in the box at the next start.
    pub fn leave_box(&self) {
        self.0.state.lock().list.is_box_in_use = false;
    }

    /// For a session whose work goes on. From now on, [`Self::keep_up`] leaves all but that work's prompts to the next
    /// editor.
    pub fn lose_editor(&self) {
        let mut state = self.0.state.lock();
        (state.editor_has_gone, state.shown_since, state.list.is_box_in_use) = (true, None, false);
    }

    /// Another pitree may be about to leave some.
    pub fn expect_handover(&self) {
        self.0.state.lock().shown_since.iter_mut().for_each(|since| *since = Instant::now());
    }

    /// For a prompt that was taken back from another pitree.
    pub fn set_aside(&self, text: String) -> Draft {
        let draft = StoredDraft::new(None, text, DraftPlace::Aside);
        let shown = draft.shown();
        self.change(|list| list.save(draft));
        shown
    }

    pub fn is_empty(&self) -> bool {
        self.0.state.lock().list.own().next().is_none()
    }

    pub fn for_entry(&self, place: DraftPlace, entry: &EntryId) -> Option<String> {
        let state = self.0.state.lock();
        let found = state.list.own().find(|draft| draft.place == place && draft.entry_id.as_ref() == Some(entry));
        found.map(|draft| draft.text.clone())
    }

    /// The entries that have a replacement or a label that was typed and not applied.
    pub fn unfinished(&self) -> Vec<(DraftPlace, EntryId)> {
        self.0.state.lock().list.own().filter_map(|draft| Some((draft.place, draft.entry_id.clone()?))).collect()
    }

    /// For the client's own change, which needs no notification.
    pub fn save(&self, draft: StoredDraft) {
        let mut state = self.0.state.lock();
        state.list.save(draft);
        state.revision += 1;
    }

    /// After a replacement or a label was applied.
    pub fn forget(&self, place: DraftPlace, entry: &EntryId) {
        if self.for_entry(place, entry).is_some() {
            self.save(StoredDraft { entry_id: Some(entry.clone()), ..StoredDraft::new(None, String::new(), place) });
        }
    }

    pub fn offer(&self, text: String) {
        if self.0.state.lock().shown_since.is_some() && !text.trim().is_empty() {
            self.change(|list| list.give_back(StoredDraft::new(None, text, DraftPlace::Aside)));
        }
    }

    pub fn swap(&self) {
        self.change(DraftList::swap);
    }

    /// Sets a prompt aside that was sent, and is not recorded. It gets a new id, since the user may change and send it
    /// before its first request has ended.
    pub fn take_back(&self, id: &str) -> Option<Draft> {
        self.change_if_sent(id, |list, sent| {
            let renewed = StoredDraft::new(None, sent.text, DraftPlace::Aside);
            let shown = renewed.shown();
            list.save(renewed);
            shown
        })
    }

    /// Keeps a prompt until it is recorded.
    pub fn send(&self, id: String, text: &str) -> SentDraft {
        self.change(|list| {
            let saved = list.own().find(|draft| draft.id == id && draft.place == DraftPlace::Sent).cloned();
            list.save(saved.unwrap_or_else(|| StoredDraft::new(Some(id.clone()), text.into(), DraftPlace::Sent)));
        });
        SentDraft { drafts: self.clone(), id }
    }

    /// Takes out a prompt that waits to be recorded.
    fn change_if_sent<T>(&self, id: &str, then: impl FnOnce(&mut DraftList, StoredDraft) -> T) -> Option<T> {
        let is_sent = self.0.state.lock().list.own().any(|it| it.id == id && it.place == DraftPlace::Sent);
        is_sent.then(|| self.change(|list| list.take_sent(id).map(|draft| then(list, draft))))?
    }

    fn change<T>(&self, change: impl FnOnce(&mut DraftList) -> T) -> T {
        let mut state = self.0.state.lock();
        let result = change(&mut state.list);
        state.revision += 1;
        let offered = state.list.offered.take();
        if state.list.is_box_in_use {
            (self.0.on_change)(Drafts { offered, ..state.list.shown(&self.0.handle, state.revision) });
        }
        result
    }

    /// Returns once all changes so far are on disk. This and the methods below block.
    pub fn write(&self) -> Result<()> {
        self.0.disk.as_ref().map_or(Ok(()), |disk| self.write_to(&mut disk.lock()))
    }

    fn write_to(&self, disk: &mut Disk) -> Result<()> {
        let state = self.0.state.lock();
        let revision = state.revision;
        if revision == disk.written_revision {
            return Ok(());
        }
        let drafts = state.list.own().cloned().collect();
        drop(state);
        let session = &self.0.session;
        disk.files.write(drafts, session.path.as_deref().filter(|_| !session.is_on_disk()))?;
        disk.written_revision = revision;
        Ok(())
    }

    /// Takes over the drafts that ended editors left, and notes those of running ones. Returns why any file could
    /// not be read.
    pub fn load(&self) -> Result<Vec<Error>> {
        let Some(disk) = &self.0.disk else { return Ok(Vec::new()) };
        let mut disk = disk.lock();
        let mut others = disk.files.others(!self.0.session.is_on_disk());
        if others.left.is_empty() {
            let mut state = self.0.state.lock();
            state.list.foreign = others.in_use;
            return Ok(others.unreadable);
        }
        let session = self.0.session.session();
        for file in &mut others.left {
            file.drafts.retain(|draft| !was_recorded(draft, &session));
        }
        self.change(|list| {
            list.foreign = others.in_use;
            for file in &mut others.left {
                list.adopt(std::mem::take(&mut file.drafts));
            }
        });
        self.write_to(&mut disk)?;
        others.left.into_iter().try_for_each(|file| file.remove())?;
        Ok(others.unreadable)
    }

    /// For a timer: writes what the server changed itself, and finishes a handover.
    pub fn keep_up(&self) -> Result<()> {
        let shown_since = self.0.state.lock().shown_since;
        if shown_since.is_some_and(|since| since.elapsed() < HANDOVER) {
            self.load()?;
        }
        if self.0.state.lock().editor_has_gone {
            self.hand_over()?;
        }
        self.write()
    }

    fn hand_over(&self) -> Result<()> {
        let Some(disk) = self.0.disk.as_ref().map(Mutex::lock) else { return Ok(()) };
        let (drafts, session) = (self.unsent(), &self.0.session);
        if !drafts.is_empty() {
            disk.files.another().write(drafts.clone(), session.path.as_deref().filter(|_| !session.is_on_disk()))?;
            self.change(|list| list.remove_unchanged(&drafts));
        }
        Ok(())
    }

    fn unsent(&self) -> Vec<StoredDraft> {
        self.0.state.lock().list.own().filter(|draft| draft.place != DraftPlace::Sent).cloned().collect()
    }

    /// Takes over a draft file that an editor has written, and removes it.
    pub fn import(&self, file: &Path) -> Result<()> {
        // An ephemeral session would not keep them.
        if self.0.disk.is_none() {
            return Ok(());
        }
        let drafts = editor_draft_file::read(file)?;
        if drafts.is_empty() {
            return Ok(());
        }
        self.change(|list| list.adopt(drafts));
        self.write()?;
        match fs::remove_file(file) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::io("remove", file)(cause)),
            _ => Ok(()),
        }
    }

    /// For a copy that takes the session's place. Prompts that wait to run here stay, and so does what is typed
    /// meanwhile.
    pub fn move_to(&self, copy: &Self) -> Result<()> {
        let drafts = self.unsent();
        copy.change(|list| list.adopt(drafts.clone()));
        copy.write()?;
        self.change(|list| list.remove_unchanged(&drafts));
        self.write()
    }

    pub fn discard(&self) -> Result<()> {
        self.change(|list| *list = DraftList::default());
        self.write()
    }

    /// Leaves them to whoever opens the session next.
    pub fn release(&self) -> Result<()> {
        let Some(disk) = &self.0.disk else { return Ok(()) };
        let mut disk = disk.lock();
        self.0.state.lock().shown_since = None;
        self.write_to(&mut disk)?;
        disk.files.release();
        Ok(())
    }
}

/// A server may be killed after it recorded a prompt and before it removed the draft.
fn was_recorded(draft: &StoredDraft, session: &Session) -> bool {
    if draft.place != DraftPlace::Sent {
        return false;
    }
    let mut later_prompts =
        session.all().filter(|&ix| session[ix].kind == Kind::User && session[ix].time >= draft.time);
    let is_this_prompt = |text: String| match text.trim_start().strip_prefix(draft.text.trim()) {
        Some(rest) => rest.trim().is_empty() || rest.trim_start().starts_with(crate::session::transcript::ATTACHMENT),
        None => false,
    };
    later_prompts.any(|ix| session.text(ix).is_ok_and(is_this_prompt))
}

/// A prompt on its way. Unless it was recorded, dropping this gives its text back to the user.
pub struct SentDraft {
    drafts: SessionDrafts,
    id: String,
}

impl SentDraft {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn recorded(&self) {
        self.drafts.change_if_sent(&self.id, |_, _| {});
    }
}

impl Drop for SentDraft {
    fn drop(&mut self) {
        self.drafts.change_if_sent(&self.id, DraftList::give_back);
    }
}
