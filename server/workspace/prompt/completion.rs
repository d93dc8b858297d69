//! How the text before the cursor could go on: with a command, its argument, or a path.

use std::{collections::HashSet, fs, path::Path, sync::Arc, time::Duration};

use crate::{
    api::*,
    config::commands::{Source, UserCommand},
    error::Result,
    input::{
        commands::{ONLY_OURS, OwnCommand, SHARED_WITH_PI},
        file_index::{FileIndex, Paths},
        mentions, ranking,
    },
    text::one_line,
    workspace::{OpenSession, Request, Workspace},
};

const MAX_PATHS: usize = 50;
const MAX_OTHERS: usize = 500;
/// For Pi to list its commands, before those that are known without it are given.
const PATIENCE: Duration = Duration::from_millis(150);

impl Request {
    pub async fn complete(self, params: CompleteParams) -> Result<Completions> {
        let open = self.workspace.open(&params.session)?;
        let text = params.text.trim_start();
        let command = text.strip_prefix('/').filter(|rest| !rest.contains('\n'));
        match command.map(|rest| rest.split_once(' ').map_or((rest, None), |(name, rest)| (name, Some(rest)))) {
            Some((name, None)) if !name.contains('/') => return self.complete_command(&open, name).await,
            Some((name @ ("model" | "thinking"), Some(typed))) => {
                return self.complete_argument(params.session, name, typed.trim_start()).await;
            }
            _ => {}
        }
        let word = text.trim_start_matches('!').rsplit(char::is_whitespace).next().unwrap_or_default();
        let (typed, query, is_mention) = match mentions::unfinished(text).filter(|_| !text.starts_with('!')) {
            Some((typed, query)) => (typed.to_owned(), query.to_owned(), true),
            None if params.explicit == Some(true) && !word.is_empty() => (word.to_owned(), word.to_owned(), false),
            None => return Ok(Completions::default()),
        };
        self.read_until_cancelled(move |it| {
            let (paths, incomplete) = it.paths_for(&open, &query);
            let item = |path: String| {
                let kind = if path.ends_with('/') { CompletionKind::Folder } else { CompletionKind::File };
                let text = match is_mention {
                    true if kind == CompletionKind::Folder => mentions::of_path(&path).trim_end_matches('"').to_owned(),
                    true => mentions::of_path(&path),
                    false => path.replace(' ', "\\ "),
                };
                Completion { text, kind, detail: String::new(), goes_on: true }
            };
            Ok(Completions { typed, items: paths.into_iter().map(item).collect(), incomplete })
        })
        .await
    }

    async fn complete_command(&self, open: &Arc<OpenSession>, typed: &str) -> Result<Completions> {
        // In a task of its own, which goes on for the next request.
        let (request, shared) = (self.clone(), open.clone());
        let listing = tokio::spawn(async move { request.user_commands(&shared).await });
        let listed = tokio::time::timeout(PATIENCE, listing).await;
        let incomplete = listed.is_err();
        let (open, typed) = (open.clone(), typed.to_owned());
        self.read_until_cancelled(move |it| {
            let config = open.config(it);
            let mut users = if let Ok(Ok(Ok(commands))) = listed { commands } else { config.user_commands() };
            users.retain(|it| config.lists_skill_commands() || !matches!(it.source, Source::Skill(_)));
            let own = |it: &OwnCommand| command_item(it.name, it.hint, it.description);
            let user = |it: &UserCommand| command_item(&it.name, it.hint.as_deref().unwrap_or(""), &it.description);
            let mut items: Vec<_> =
                SHARED_WITH_PI.iter().map(own).chain(users.iter().map(user)).chain(ONLY_OURS.iter().map(own)).collect();
            let mut names = HashSet::new();
            items.retain(|item| names.insert(item.text.clone()));
            Ok(Completions { items: ranked(&typed, items), typed: format!("/{typed}"), incomplete })
        })
        .await
    }

    async fn complete_argument(&self, session: String, command: &str, typed: &str) -> Result<Completions> {
        let item = |text, detail| Completion { text, kind: CompletionKind::Argument, detail, goes_on: false };
        let items = if command == "model" {
            let models = self.clone().models(SessionParams { session }).await?.models.into_iter();
            models.map(|model| item(format!("{}/{}", model.provider, model.model_id), model.detail)).collect()
        } else {
            let levels = self.clone().info(SessionParams { session }).await?.thinking_levels;
            levels.into_iter().map(|level| item(level, String::new())).collect()
        };
        Ok(Completions { typed: typed.to_owned(), items: ranked(typed, items), incomplete: false })
    }
}

fn command_item(name: &str, hint: &str, description: &str) -> Completion {
    Completion {
        text: format!("/{}", one_line(name.chars(), 200)),
        kind: CompletionKind::Command,
        detail: one_line(format!("{hint} {description}").chars(), 200),
        goes_on: hint.contains('<'),
    }
}

fn ranked(query: &str, items: Vec<Completion>) -> Vec<Completion> {
    let names: Vec<_> = items.iter().map(|item| item.text.trim_start_matches('/')).collect();
    ranking::best(query, &names, MAX_OTHERS).into_iter().map(|at| items[at].clone()).collect()
}

impl Workspace {
    /// The first call starts reading the project.
    pub(crate) fn file_index(&self, open: &OpenSession) -> Option<Arc<FileIndex>> {
        let root = self.check_folder(open).ok().map(|()| self.root_at(&open.cwd).unwrap_or(open.cwd.clone()))?;
        Some(self.file_indexes.entry(root.clone()).or_insert_with(|| FileIndex::new(root)).clone())
    }

    /// Also says whether asking again may give more.
    fn paths_for(&self, open: &OpenSession, query: &str) -> (Vec<String>, bool) {
        let best = |query, paths: &[String]| -> Vec<String> {
            ranking::best(query, paths, MAX_PATHS).into_iter().map(|at| paths[at].clone()).collect()
        };
        // A path that is spelled from its start may lead out of the project, or to an ignored file.
        if ["/", "~/", "./", "../"].iter().any(|start| query.starts_with(start))
            && let Some((folder, name)) = query.rsplit_once('/')
        {
            let names = names_in(&self.env.path(&format!("{folder}/"), &open.cwd));
            return (best(name, &names).into_iter().map(|name| format!("{folder}/{name}")).collect(), false);
        }
        let Some(index) = self.file_index(open) else { return (Vec::new(), false) };
        let Paths { paths, may_be_stale } = index.paths();
        let found = best(query, &paths);
        let incomplete = may_be_stale && found.len() < MAX_PATHS;
        (found, incomplete)
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.contains(char::is_control))?;
        Some(if entry.path().is_dir() { name + "/" } else { name })
    };
    let mut names: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(name).collect();
    names.sort_unstable();
    names
}
