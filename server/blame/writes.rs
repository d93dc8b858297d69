//! What a session wrote, on all its branches: from its checkpoints where they exist, and else from its calls.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::pieces::{Edges, Pieces};
use crate::{
    checkpoint::patch::{Content, FileDiff},
    error::Result,
    session::{
        Flavor, Ix, Kind, Session,
        calls::{IndexedCall, ProjectPath, ToolKind},
        json::Fields,
    },
    timeline::Timeline,
};

/// What one step added to one file.
pub struct Write {
    pub file: String,
    pub entry_id: String,
    pub time: i64,
    pub prompt_id: String,
    pub prompt: String,
    pub prompt_time: i64,
    pub pieces: Pieces,
    /// The name that the file had before the step.
    pub renamed_from: Option<String>,
}

/// Of the commands that removed lines from one file, this many are remembered.
const REMEMBERED_REMOVALS: usize = 5;

/// By file, the lines that commands took out. One that brings them back, as `git stash pop` does, has not written them.
#[derive(Default)]
struct Removed(HashMap<String, Vec<String>>);

pub fn of_session(session: &Session, timeline: Option<&Timeline>) -> Result<Vec<Write>> {
    let (mut writes, mut prompts) = (Vec::new(), Vec::<Option<Ix>>::new());
    let mut removed = Removed::default();
    let mut first_calls = HashMap::<&ProjectPath, Ix>::default();
    for entry in session.all() {
        let node = &session[entry];
        let prompt = if node.kind == Kind::User { Some(entry) } else { node.parent.and_then(|it| prompts[it.at()]) };
        prompts.push(prompt);
        let (Some(prompt), Some(call)) = (prompt, session.call_of(entry)) else { continue };
        // Checkpoints that cannot be read are as good as none.
        let captured = timeline.and_then(|timeline| timeline.step_differences(entry).ok());
        let mut files =
            of_differences(&captured.unwrap_or_default(), (!call.kind.writes_its_file()).then_some(&mut removed));
        let captured = HashSet::from_iter(files.iter().map(|(file, ..)| file.clone()));
        for (call, path) in session.done_calls(entry).filter_map(|call| Some((call, call.path.as_ref()?))) {
            let first_call = *first_calls.entry(path).or_insert(entry);
            if call.kind.writes_its_file() && !captured.contains(path.as_str()) {
                files.push((path.as_str().to_owned(), of_call(session, entry, call, first_call)?, None));
            }
        }
        files.retain(|(_, pieces, renamed_from)| !pieces.0.is_empty() || renamed_from.is_some());
        writes.extend(files.into_iter().map(|(file, pieces, renamed_from)| Write {
            file,
            entry_id: node.id.to_string(),
            time: node.time,
            prompt_id: session[prompt].id.to_string(),
            prompt: session.preview(prompt),
            prompt_time: session[prompt].time,
            pieces,
            renamed_from,
        }));
    }
    Ok(writes)
}

fn text(content: &Option<Content>) -> Cow<'_, str> {
    String::from_utf8_lossy(content.as_ref().map_or(&[], |content| &content.bytes))
}

/// Each file with its new lines and its old name. A file that was only renamed has no new lines.
fn of_differences(files: &[FileDiff], mut removed: Option<&mut Removed>) -> Vec<(String, Pieces, Option<String>)> {
    let files = Vec::from_iter(files.iter().filter(|file| !file.is_binary()));
    let deleted =
        Vec::from_iter(files.iter().filter(|file| file.after.is_none()).map(|file| (&file.path, text(&file.before))));
    let (mut with_text, mut with_line) = (HashMap::default(), HashMap::default());
    for (at, (_, text)) in deleted.iter().enumerate() {
        with_text.insert(&**text, at);
        with_line.extend(text.lines().map(|line| (line, at)));
    }
    let origin_of = |after: &str| {
        let mut counts = HashMap::<usize, usize>::default();
        after.lines().filter_map(|line| with_line.get(line)).for_each(|&at| *counts.entry(at).or_default() += 1);
        let most = counts
            .into_iter()
            .max_by_key(|&(at, count)| (count, at))
            .filter(|(_, count)| count * 2 > after.lines().count());
        with_text.get(after).copied().or(most.map(|(at, _)| at)).map(|at| &deleted[at])
    };
    let mut written = Vec::new();
    for file in files {
        let (before, after, mut pieces) = (text(&file.before), text(&file.after), Pieces::default());
        let origin = file.before.is_none().then(|| origin_of(&after)).flatten();
        let gone =
            removed.as_ref().and_then(|removed| removed.0.get(&file.path)).map(|it| it.join("\n")).unwrap_or_default();
        pieces.add(&format!("{}\n{gone}", origin.map_or(&before, |(_, text)| text)), &after, Edges::default());
        if let Some(removed) = &mut removed {
            removed.add(&file.path, &before, &after);
        }
        written.push((file.path.clone(), pieces, origin.map(|(path, _)| (*path).clone())));
    }
    written
}

impl Removed {
    fn add(&mut self, file: &str, before: &str, after: &str) {
        let staying = HashSet::from_iter(after.lines());
        let lines = Vec::from_iter(before.lines().filter(|line| !staying.contains(line)));
        if !lines.is_empty() {
            let earlier = self.0.entry(file.to_owned()).or_default();
            earlier.push(lines.join("\n"));
            earlier.drain(..earlier.len().saturating_sub(REMEMBERED_REMOVALS));
        }
    }
}

fn of_call(session: &Session, result: Ix, indexed: &IndexedCall, first_call: Ix) -> Result<Pieces> {
    let (call, mut pieces) = (session.stored_call(indexed)?, Pieces::default());
    if indexed.kind == ToolKind::Write {
        let before = known_text(session, result, indexed, first_call)?;
        pieces.add(&before, call.arguments.text("content"), Edges::default());
    } else if let Some(hunks) = session.recorded_hunks(result)? {
        // They have whole lines, where the call may have only parts of them.
        hunks.iter().for_each(|(old, new)| pieces.add(old, new, Edges::default()));
    } else {
        call.replacements().for_each(|(old, new)| pieces.add(&old, &new, Edges::of_fragment(&new)));
    }
    Ok(pieces)
}

/// What the branch has seen of a file since it last saw all of it. A `write` that keeps those lines did not write them.
fn known_text(session: &Session, result: Ix, write: &IndexedCall, first_call: Ix) -> Result<String> {
    let mut texts = Vec::new();
    for entry in session.ancestry(session[result].parent).take_while(|&entry| entry >= first_call) {
        let same_file = |call: &&IndexedCall| call.path == write.path && session[entry].flavor == Flavor::Plain;
        let Some(indexed) = session.call_of(entry).filter(same_file) else { continue };
        let call = session.stored_call(indexed)?;
        match indexed.kind {
            ToolKind::Read => texts.push(session.text(entry)?),
            ToolKind::Write => texts.push(call.arguments.text("content").to_owned()),
            ToolKind::Edit => texts.extend(call.replacements().map(|(_, new)| new)),
            _ => continue,
        }
        if indexed.kind != ToolKind::Edit && call.arguments["offset"].is_null() && call.arguments["limit"].is_null() {
            break;
        }
    }
    texts.reverse();
    Ok(texts.join("\n"))
}
