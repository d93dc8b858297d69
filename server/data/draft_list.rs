//! One editor's drafts for one session, and how they make way for one another. No I/O.

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::session::{EntryId, time};

#[apply(wire)]
pub struct Draft {
    pub id: String,
    pub text: String,
}

/// Also the params of `pi/didChangeDrafts` and `pi/didShow`.
#[apply(wire)]
pub struct Drafts {
    pub session: String,
    /// Grows with each change. Of two, the one with the higher counts.
    pub revision: u64,
    /// What was last saved for this editor's prompt box, or left in that of an earlier one. Its text may be empty.
    pub current: Draft,
    /// Drafts that made way, or that another editor has. The last is the next to swap with.
    pub aside: Vec<Draft>,
    /// Prompts that were sent and are not recorded yet.
    pub waiting: Vec<Draft>,
    /// Only in `pi/didChangeDrafts`: one of `aside` that has just come back. Put it into the box if that is empty.
    pub offered: Option<Draft>,
}

#[apply(wire_enum)]
#[derive(Default)]
pub enum DraftPlace {
    #[default]
    Prompt,
    Aside,
    Sent,
    Inline,
    Replacement,
    Label,
}

impl DraftPlace {
    pub fn belongs_to_entry(self) -> bool {
        matches!(self, Self::Replacement | Self::Label)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredDraft {
    pub id: String,
    pub text: String,
    pub place: DraftPlace,
    /// What a replacement or label is for.
    pub entry_id: Option<EntryId>,
    /// When it was last saved, in milliseconds.
    pub time: i64,
}

fn fresh_id() -> String {
    format!("d{:016x}", fastrand::u64(..))
}

impl StoredDraft {
    pub fn new(id: Option<String>, text: String, place: DraftPlace) -> Self {
        Self { id: id.unwrap_or_else(fresh_id), text, place, entry_id: None, time: time::now() }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Whether one is a later state of the other.
    fn is_same(&self, other: &Self) -> bool {
        match self.place.belongs_to_entry() {
            true => self.place == other.place && self.entry_id == other.entry_id,
            false => self.id == other.id,
        }
    }

    pub fn shown(&self) -> Draft {
        Draft { id: self.id.clone(), text: self.text.clone() }
    }
}

pub struct DraftList {
    /// The prompt box, which alone may be blank.
    current: StoredDraft,
    others: Vec<StoredDraft>,
    /// The drafts of other editors that are running. They are theirs to change.
    pub foreign: Vec<StoredDraft>,
    /// A client shows the box, so only the user changes it.
    pub is_box_in_use: bool,
    /// The first draft that has come back since the client was last told.
    pub offered: Option<Draft>,
}

fn empty_box() -> StoredDraft {
    StoredDraft::new(None, String::new(), DraftPlace::Prompt)
}

impl Default for DraftList {
    fn default() -> Self {
        Self { current: empty_box(), others: Vec::new(), foreign: Vec::new(), is_box_in_use: false, offered: None }
    }
}

impl DraftList {
    pub fn remove_unchanged(&mut self, drafts: &[StoredDraft]) {
        let goes = |now: &StoredDraft| drafts.iter().any(|then| then.is_same(now) && then.text == now.text);
        self.others.retain(|other| !goes(other));
        if goes(&self.current) {
            self.current = empty_box();
        }
    }

    /// What the user types is always in front. A blank text removes the draft.
    pub fn save(&mut self, draft: StoredDraft) {
        self.others.retain(|other| !other.is_same(&draft));
        let is_in_box = draft.is_same(&self.current);
        if draft.place != DraftPlace::Prompt {
            if is_in_box {
                self.current = empty_box();
            }
            self.others.extend((!draft.is_blank()).then_some(draft));
        } else if is_in_box {
            self.current = draft;
        } else if !draft.is_blank() {
            self.put_in_box(draft);
        }
    }

    /// Takes out a prompt that waits to be recorded.
    pub fn take_sent(&mut self, id: &str) -> Option<StoredDraft> {
        let at = self.others.iter().position(|draft| draft.place == DraftPlace::Sent && draft.id == id)?;
        Some(self.others.remove(at))
    }

    /// Offers a text to the user. While nobody shows the box, it goes there if there is room.
    pub fn give_back(&mut self, draft: StoredDraft) {
        if self.current.is_blank() && !self.is_box_in_use {
            return self.put_in_box(draft);
        }
        self.offered.get_or_insert_with(|| draft.shown());
        self.others.push(StoredDraft { place: DraftPlace::Aside, ..draft });
    }

    /// The box goes to the back of the drafts set aside, and the last of those comes into it.
    pub fn swap(&mut self) {
        let copies: Vec<_> =
            self.foreign_only().map(|draft| StoredDraft::new(None, draft.text.clone(), DraftPlace::Aside)).collect();
        self.others.splice(0..0, copies);
        if !self.current.is_blank() {
            self.others.insert(0, StoredDraft { place: DraftPlace::Aside, ..self.current.clone() });
        }
        self.current = empty_box();
        if let Some(at) = self.others.iter().rposition(|draft| draft.place == DraftPlace::Aside) {
            let last = self.others.remove(at);
            self.put_in_box(last);
        }
    }

    /// Takes over the drafts of an editor that has ended, or of a session that this one is a copy of.
    pub fn adopt(&mut self, mut drafts: Vec<StoredDraft>) {
        // What was in the box gets it again.
        drafts.sort_by_key(|draft| (draft.place != DraftPlace::Prompt, draft.place != DraftPlace::Aside));
        for mut draft in drafts.into_iter().filter(|draft| !draft.is_blank()) {
            let is_known = |own: &StoredDraft| own.is_same(&draft) && own.text.starts_with(&draft.text);
            let has_text = |own: &StoredDraft| own.text == draft.text && !own.place.belongs_to_entry();
            if self.own().any(is_known) || (!draft.place.belongs_to_entry() && self.own().any(has_text)) {
                continue;
            }
            if self.own().chain([&self.current]).any(|own| own.is_same(&draft)) {
                // Two editors went on from one draft, and both texts count.
                draft = StoredDraft::new(None, draft.text, DraftPlace::Aside);
            }
            match draft.place {
                DraftPlace::Prompt | DraftPlace::Sent | DraftPlace::Inline => self.give_back(draft),
                DraftPlace::Aside | DraftPlace::Replacement | DraftPlace::Label => self.others.push(draft),
            }
        }
    }

    /// All that is this editor's to keep.
    pub fn own(&self) -> impl Iterator<Item = &StoredDraft> {
        self.others.iter().chain([&self.current]).filter(|draft| !draft.is_blank())
    }

    pub fn shown(&self, session: &str, revision: u64) -> Drafts {
        Drafts {
            session: session.to_owned(),
            revision,
            current: self.current.shown(),
            aside: self.foreign_only().chain(self.in_place(DraftPlace::Aside)).map(StoredDraft::shown).collect(),
            waiting: self.in_place(DraftPlace::Sent).map(StoredDraft::shown).collect(),
            offered: None,
        }
    }

    fn in_place(&self, place: DraftPlace) -> impl Iterator<Item = &StoredDraft> {
        self.others.iter().filter(move |draft| draft.place == place)
    }

    fn foreign_only(&self) -> impl Iterator<Item = &StoredDraft> {
        let for_prompt =
            self.foreign.iter().filter(|draft| matches!(draft.place, DraftPlace::Prompt | DraftPlace::Aside));
        for_prompt.filter(|draft| !self.own().any(|own| own.text == draft.text))
    }

    fn put_in_box(&mut self, draft: StoredDraft) {
        let before = std::mem::replace(&mut self.current, StoredDraft { place: DraftPlace::Prompt, ..draft });
        if !before.is_blank() {
            self.others.push(StoredDraft { place: DraftPlace::Aside, ..before });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{DraftPlace::*, *};

    fn draft(id: &str, text: &str, place: DraftPlace) -> StoredDraft {
        StoredDraft::new(Some(id.into()), text.into(), place)
    }

    /// `aside [box] waiting`
    fn drawn(list: &DraftList) -> String {
        let texts = |drafts: Vec<Draft>| drafts.into_iter().map(|it| it.text).collect::<Vec<_>>().join(",");
        let shown = list.shown("s1", 0);
        format!("{} [{}] {}", texts(shown.aside), shown.current.text, texts(shown.waiting)).trim().to_owned()
    }

    #[test]
    fn another_text_sets_typed_text_aside_and_sending_leaves_the_box_empty() {
        let mut list = DraftList::default();
        list.save(draft("a", "typed", Prompt));
        list.save(draft("b", "resent", Prompt));
        assert_eq!(drawn(&list), "typed [resent]");
        list.save(draft("b", "resent", Sent));
        assert_eq!(drawn(&list), "typed [] resent");
    }

    #[test]
    fn what_comes_back_is_only_offered_for_a_box_that_is_in_use() {
        let mut list = DraftList { is_box_in_use: true, ..DraftList::default() };
        list.give_back(draft("a", "first", Sent));
        list.give_back(draft("b", "second", Sent));
        assert_eq!((drawn(&list), list.offered.take().unwrap().text), ("first,second []".into(), "first".into()));
        list.save(draft("a", "first", Prompt));
        assert_eq!(drawn(&list), "second [first]");
    }

    #[test]
    fn a_prompt_that_comes_back_does_not_displace_newer_text() {
        let mut list = DraftList::default();
        list.save(draft("a", "refused", Sent));
        list.save(draft("b", "newer", Prompt));
        let refused = list.take_sent("a").unwrap();
        list.give_back(refused);
        assert_eq!(drawn(&list), "refused [newer]");
    }

    #[test]
    fn swapping_goes_round_all_drafts_and_copies_another_editors() {
        let mut list = DraftList { foreign: vec![draft("x", "theirs", Prompt)], ..DraftList::default() };
        list.save(draft("a", "one", Prompt));
        list.save(draft("b", "two", Prompt));
        let mut seen = Vec::new();
        for _ in 0..3 {
            list.swap();
            seen.push(drawn(&list));
        }
        assert_eq!(seen, ["two,theirs [one]", "one,two [theirs]", "theirs,one [two]"]);
    }

    #[test]
    fn an_ended_editors_box_is_restored_and_its_unsent_prompts_are_kept() {
        let mut list = DraftList::default();
        list.adopt(vec![
            draft("s", "sent", Sent),
            draft("i", "inline", Inline),
            draft("a", "aside", Aside),
            draft("p", "box", Prompt),
        ]);
        assert_eq!(drawn(&list), "aside,sent,inline [box]");
    }

    #[test]
    fn a_draft_that_was_changed_while_it_moved_stays() {
        let mut list = DraftList::default();
        let moved = vec![draft("a", "aside", Aside), draft("p", "typing", Prompt)];
        list.adopt(moved.clone());
        list.save(draft("p", "typing on", Prompt));
        list.remove_unchanged(&moved);
        assert_eq!(drawn(&list), "[typing on]");
    }

    #[test]
    fn an_earlier_state_of_a_draft_is_dropped_but_a_different_one_is_kept() {
        let mut list = DraftList::default();
        list.save(draft("p", "typing on", Prompt));
        list.adopt(vec![draft("p", "typing", Prompt)]);
        list.adopt(vec![draft("p", "something else", Prompt)]);
        assert_eq!(drawn(&list), "something else [typing on]");
    }
}
