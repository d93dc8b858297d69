//! What a session wrote, on all its branches: from its checkpoints where they exist, and else from its calls.

use foldhash::HashMap;

use super::pieces::{Edges, Pieces};
use crate::{
    checkpoint::patch::{Content, FileDiff},
    error::Result,
    session::{
        Flavor, Ix, Kind, Session,
        calls::{IndexedCall, ProjectPath, ToolKind},
        json::Fields,
        message::Message,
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
}

pub fn of_session(session: &Session, timeline: Option<&Timeline>) -> Result<Vec<Write>> {
    let (mut writes, mut prompts) = (Vec::new(), Vec::<Option<Ix>>::new());
    let mut first_calls = HashMap::<&ProjectPath, Ix>::default();
    for entry in session.all() {
        let node = &session[entry];
        let prompt = if node.kind == Kind::User { Some(entry) } else { node.parent.and_then(|it| prompts[it.at()]) };
        prompts.push(prompt);
        let (Some(prompt), Some(call)) = (prompt, session.call_of(entry)) else { continue };
        // Checkpoints that cannot be read are as good as none.
        let captured = timeline.and_then(|timeline| timeline.step_differences(entry).ok());
        let mut files = of_differences(&captured.unwrap_or_default());
        if let Some(path) = call.path.as_ref().filter(|_| node.flavor == Flavor::Plain) {
            let first_call = *first_calls.entry(path).or_insert(entry);
            if call.kind.writes_its_file() && files.iter().all(|(file, _)| file != path.as_str()) {
                files.push((path.as_str().to_owned(), of_call(session, entry, call, first_call)?));
            }
        }
        writes.extend(files.into_iter().filter(|(_, pieces)| !pieces.0.is_empty()).map(|(file, pieces)| Write {
            file,
            entry_id: node.id.to_string(),
            time: node.time,
            prompt_id: session[prompt].id.to_string(),
            prompt: session.preview(prompt),
            prompt_time: session[prompt].time,
            pieces,
        }));
    }
    Ok(writes)
}

/// A file that was only renamed has no new lines.
fn of_differences(files: &[FileDiff]) -> Vec<(String, Pieces)> {
    fn bytes(content: &Option<Content>) -> &[u8] {
        content.as_ref().map_or(&[], |content| &content.bytes)
    }
    let deleted: foldhash::HashSet<&[u8]> =
        files.iter().filter(|file| file.after.is_none()).map(|file| bytes(&file.before)).collect();
    let of_file = |file: &FileDiff| {
        let ([before, after], mut pieces) = ([&file.before, &file.after].map(bytes), Pieces::default());
        if !file.is_binary() && !deleted.contains(after) {
            pieces.add(&String::from_utf8_lossy(before), &String::from_utf8_lossy(after), Edges::default());
        }
        (file.path.clone(), pieces)
    };
    files.iter().map(of_file).collect()
}

fn of_call(session: &Session, result: Ix, indexed: &IndexedCall, first_call: Ix) -> Result<Pieces> {
    let (call, mut pieces) = (session.stored_call(indexed)?, Pieces::default());
    if indexed.kind == ToolKind::Write {
        let before = known_text(session, result, indexed, first_call)?;
        pieces.add(&before, call.arguments.text("content"), Edges::default());
    } else if let Message::ToolResult(result) = session.message(result)?
        && let Some(patch) = result.details.and_then(|details| details.owned("patch"))
    {
        // It has whole lines, where the call may have only parts of them.
        for hunk in format!("\n{patch}").split("\n@@").skip(1) {
            let side = |sign: char| Vec::from_iter(hunk.lines().skip(1).filter_map(|it| it.strip_prefix([' ', sign])));
            pieces.add(&side('-').join("\n"), &side('+').join("\n"), Edges::default());
        }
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
