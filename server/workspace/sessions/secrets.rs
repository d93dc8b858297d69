//! The list of what an export redacts, and the user's say in it.

use std::{fs, path::Path, sync::Arc};

use indexmap::IndexMap;

use crate::{
    api::*,
    data::SecretChoices,
    error::{Error, ErrorKind, Result},
    export::{self, Finding, Format, Secrets, Source},
    text::{counted, one_line, without_bom},
    workspace::{OpenSession, Request, Workspace},
};

/// `.env` files are looked for so many folders down.
const ENV_DEPTH: usize = 3;
const ID_CHARS: usize = 8;
const SHORTEST_ADDED: usize = 4;
/// A question lists so many. All can be chosen from.
const LISTED: usize = 20;
const KEEP: &str = "Keep a Value…";
const ADD: &str = "Add a Value…";

/// In the folders that git does not ignore.
fn secrets_of_env_files(root: &Path) -> Vec<String> {
    let folders = ignore::WalkBuilder::new(root).require_git(false).max_depth(Some(ENV_DEPTH)).build().flatten();
    let files = folders.filter_map(|folder| fs::read_dir(folder.path()).ok()).flatten().flatten();
    let is_env = |name: &str| {
        name.split('.').skip(1).any(|it| it.starts_with("env")) && Source::of_file(name) == Source::Settings
    };
    let files = files.filter(|file| is_env(&file.file_name().to_string_lossy()) && file.path().is_file());
    let texts = files.filter_map(|file| fs::read(file.path()).ok());
    texts.flat_map(|bytes| export::in_settings(without_bom(&String::from_utf8_lossy(&bytes)))).collect()
}

/// Each value once, where it first stands.
fn listed(findings: &[Finding]) -> Vec<ListedSecret> {
    let mut by_id = IndexMap::<_, Vec<_>>::new();
    findings.iter().for_each(|finding| by_id.entry(&finding.id).or_default().push(finding));
    let one = |(id, all): (&String, Vec<&Finding>)| {
        let first = all.iter().find(|it| it.within.is_some()).unwrap_or(&all[0]);
        let place = one_line(first.within.as_ref().unwrap_or(&first.redaction.place).chars(), 60);
        let times = if all.len() > 1 { format!(", {} times", all.len()) } else { String::new() };
        let text = format!("{}  in {place}{times}{}", first.masked, if first.is_kept { " (KEPT)" } else { "" });
        ListedSecret {
            id: id[..ID_CHARS].into(),
            entry_id: first.redaction.entry_id.clone(),
            text,
            kept: first.is_kept,
        }
    };
    by_id.into_iter().map(one).collect()
}

fn as_lines(values: &[ListedSecret]) -> String {
    let mut shown = Vec::from_iter(values);
    shown.sort_by_key(|value| !value.kept);
    let lines = String::from_iter(shown.iter().take(LISTED).map(|value| format!("\n{}", value.text)));
    if values.len() > LISTED {
        format!("{lines}\nand {} more; \"{KEEP}\" and `pitree secrets` list all", values.len() - LISTED)
    } else {
        lines
    }
}

impl Workspace {
    pub(super) fn secrets(&self, open: &OpenSession) -> Result<Secrets> {
        let configured = open.config(self).secrets().into_iter().map(|secret| (secret, "configured key"));
        let of_project = secrets_of_env_files(&open.cwd).into_iter().map(|secret| (secret, "value from .env"));
        let choices = SecretChoices::read(&self.env.data_folder(), &open.cwd)?;
        Ok(Secrets { known: configured.chain(of_project).collect(), choices })
    }
}

impl Request {
    pub async fn secrets(self, SecretsParams { session, keep, add, ask }: SecretsParams) -> Result<SecretList> {
        let open = self.workspace.open(&session)?;
        if let Some(value) = add {
            self.add_secret(&open, value).await?;
        }
        if let Some(id) = keep {
            self.switch_secret(&open, &self.findings(&open).await?, &id).await?;
        }
        loop {
            let findings = self.findings(&open).await?;
            let values = listed(&findings);
            let count = counted(values.iter().filter(|value| !value.kept).count(), "value", "values");
            let message = format!("An export of this session leaves out {count}.");
            if ask != Some(true) || self.ask_about_secrets(&open, &message, &["Close"], &findings).await?.is_some() {
                return Ok(SecretList { values, message });
            }
        }
    }

    async fn findings(&self, open: &Arc<OpenSession>) -> Result<Vec<Finding>> {
        let open = open.clone();
        let find = move |it: &Workspace| {
            Ok(export::redacted(&open.file.session(), Format::Html, Some(&it.secrets(&open)?))?.1)
        };
        self.read_until_cancelled(find).await
    }

    /// Gives the index of the answer among `options`, of which the first is the safe one, or `None` if the user has
    /// turned to the list, so that all must be asked again.
    pub(super) async fn ask_about_secrets(
        &self,
        open: &Arc<OpenSession>,
        question: &str,
        options: &[&str],
        findings: &[Finding],
    ) -> Result<Option<usize>> {
        let (values, watchers) = (listed(findings), &self.workspace.watchers);
        let all = options.iter().copied().chain((!values.is_empty()).then_some(KEEP)).chain([ADD]);
        let (question, all) = (format!("{question}{}", as_lines(&values)), Vec::from_iter(all.map(str::to_owned)));
        let ask = async {
            match watchers.confirm(&question, &all).await.as_deref() {
                Some(KEEP) => {
                    let lines = Vec::from_iter(values.iter().map(|value| format!("{}  {}", value.text, value.id)));
                    let title = "Keep which value in exports? One that is kept is redacted again.";
                    let chosen = match watchers.can_pick() {
                        true => {
                            watchers
                                .pick(serde_json::json!(ChooseParams {
                                    title: title.into(),
                                    options: lines,
                                    safe: String::new(),
                                    plan: None
                                }))
                                .await
                        }
                        false => watchers.choose(title, &lines).await,
                    };
                    if let Some((_, id)) = chosen.as_ref().and_then(|line| line.rsplit_once(' ')) {
                        self.switch_secret(open, findings, id).await?;
                    }
                }
                Some(ADD) => {
                    if let Some(value) = watchers.read_line("A value to redact").await.filter(|it| !it.is_empty()) {
                        self.add_secret(open, value).await?;
                    }
                }
                answer => return Ok(Some(options.iter().position(|it| Some(*it) == answer).unwrap_or_default())),
            }
            Ok(None)
        };
        self.cancel.run_until_cancelled(ask).await.ok_or_else(Error::cancelled)?
    }

    async fn switch_secret(&self, open: &OpenSession, findings: &[Finding], start: &str) -> Result<()> {
        let unknown = || ErrorKind::NotFound.because("No value in the list has that id.");
        let id = findings.iter().find(|it| it.id[..ID_CHARS] == *start).ok_or_else(unknown)?.id.clone();
        self.choose_secrets(open, move |choices| choices.switch(&id)).await
    }

    async fn add_secret(&self, open: &OpenSession, value: String) -> Result<()> {
        if value.trim().chars().count() < SHORTEST_ADDED {
            return Err(ErrorKind::InvalidParams.because(format!("A value needs {SHORTEST_ADDED} characters or more.")));
        }
        self.choose_secrets(open, move |choices| choices.add(without_bom(&value).trim())).await
    }

    async fn choose_secrets(
        &self,
        open: &OpenSession,
        change: impl FnOnce(&mut SecretChoices) + Send + 'static,
    ) -> Result<()> {
        let project = open.cwd.clone();
        self.on_blocking_thread(move |it| SecretChoices::change(&it.env.data_folder(), &project, change)).await
    }
}
