//! What the user has typed in a project before. It is read from the sessions, so it has terminal Pi's prompts too,
//! and loses those of a session that is deleted.

use std::{
    cmp::Reverse,
    collections::HashSet,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use crate::{
    api::*,
    data::TypedCommands,
    error::Result,
    session::{Ix, Kind, Session, message::Message, skill_block::SkillBlock, transcript::ATTACHMENT},
    store::{
        SessionFile,
        folder::{FileOnDisk, Scope, header_of, real},
    },
    workspace::{OpenSession, Request, Workspace},
};

/// A longer prompt is pasted material, and would only fill memory.
const MAX_BYTES: usize = 100 << 10;

#[derive(Clone)]
struct Typed {
    time: i64,
    text: Arc<str>,
}

/// Of one session's file, while it has this length and time.
pub struct KnownPrompts {
    stamp: (u64, SystemTime),
    prompts: Vec<Typed>,
}

impl Request {
    pub async fn history(self, params: HistoryParams) -> Result<History> {
        let (open, cancel) = (self.workspace.open(&params.session)?, self.cancel.clone());
        self.read_until_cancelled(move |it| {
            let (limit, query) = (params.limit.unwrap_or(200), params.query.unwrap_or_default().to_lowercase());
            let commands = TypedCommands::of(&it.env.data_folder(), &open.cwd).read();
            let commands = commands.inspect_err(|error| open.warn_of(Err(error.clone()))).unwrap_or_default();
            let expansions: HashSet<_> = commands.iter().filter_map(|command| command.hash.clone()).collect();
            let is_wanted = |typed: &Typed| {
                let text = typed.text.to_lowercase();
                query.split_whitespace().all(|word| text.contains(word))
                    && !expansions.contains(&TypedCommands::hash_of(&typed.text))
            };
            let mut found: Vec<_> =
                commands.into_iter().map(|it| Typed { time: it.time, text: it.text.into() }).collect();
            if open.file.path.is_none() {
                found.extend(prompts_of(&open.file.session()));
            }
            found.retain(is_wanted);
            keep_newest(&mut found, limit);
            for file in open.config(it).storage().newest_files(Scope::Folder) {
                let written = file.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
                let has_enough = found.len() >= limit && found.last().is_none_or(|oldest| oldest.time > written);
                if has_enough || cancel.is_cancelled() {
                    break;
                }
                found.extend(it.prompts_in(&open, &file).into_iter().filter(is_wanted));
                keep_newest(&mut found, limit);
            }
            Ok(History { prompts: found.into_iter().map(|typed| typed.text.to_string()).collect() })
        })
        .await
    }
}

fn keep_newest(found: &mut Vec<Typed>, limit: usize) {
    found.sort_by_key(|typed| Reverse(typed.time));
    let mut seen = HashSet::new();
    found.retain(|typed| seen.insert(typed.text.clone()));
    found.truncate(limit);
}

impl Workspace {
    /// A file that cannot be read has none.
    fn prompts_in(&self, open: &OpenSession, file: &FileOnDisk) -> Vec<Typed> {
        if header_of(&file.path).is_none_or(|header| real(&header.cwd) != real(&open.cwd)) {
            return Vec::new();
        }
        let stamp = (file.len, file.modified);
        if let Some(known) = self.known_prompts.get(&file.path).filter(|known| known.stamp == stamp) {
            return known.prompts.clone();
        }
        let read = |file: Arc<SessionFile>| prompts_of(&file.session());
        let prompts = self.file_at(&file.path).map(read).unwrap_or_default();
        self.known_prompts.insert(file.path.clone(), KnownPrompts { stamp, prompts: prompts.clone() });
        prompts
    }
}

/// The last first.
fn prompts_of(session: &Session) -> Vec<Typed> {
    let typed = |ix: Ix| {
        let text = as_typed(session, ix).filter(|text| !text.is_empty() && text.len() <= MAX_BYTES)?;
        Some(Typed { time: session[ix].time, text: text.into() })
    };
    session.all().rev().filter(|&ix| matches!(session[ix].kind, Kind::User | Kind::Bash)).filter_map(typed).collect()
}

fn as_typed(session: &Session, ix: Ix) -> Option<String> {
    if let Message::Bash { command, excluded, .. } = session.message(ix).ok()? {
        return Some(format!("{}{command}", if excluded { "!!" } else { "!" }));
    }
    let text = session.text(ix).ok()?;
    let own = text.split(ATTACHMENT).next()?.trim();
    Some(SkillBlock::parse(own).map_or_else(|| own.to_owned(), |skill| skill.as_typed()))
}
