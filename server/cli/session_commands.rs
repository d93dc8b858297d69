//! The commands that move in a session, mark it, copy it, or put it away.

use clap::{Args, Subcommand};

use super::{Shell, files::files_and_outcome};
use crate::{
    api::*,
    error::{ErrorKind, Result},
    session::EntryId,
    text::{counted, one_line, printable},
    workspace::{only_match, thinking_report},
};

#[derive(Subcommand)]
pub enum SessionCommand {
    /// Print an entry's text
    Show { entry: EntryId },
    /// Move to an entry; for a prompt, to just before it
    Goto {
        entry: EntryId,
        /// Go to the end of the entry's turn instead
        #[arg(long)]
        after: bool,
        /// The project's files follow
        #[arg(long)]
        files: bool,
        /// What to do with edits of yours that cannot be merged [default: do not move]
        #[arg(long, requires = "files")]
        conflicts: Option<Conflicts>,
        /// Do not ask about a checkpoint from another folder
        #[arg(long, requires = "files")]
        yes: bool,
        /// Bring a summary of the branch that is left
        #[arg(long, value_name = "INSTRUCTIONS", num_args = 0..=1, require_equals = true)]
        summary: Option<Option<String>>,
    },
    /// Label an entry; with no text, clear its label
    Label { entry: EntryId, text: Vec<String> },
    /// Name the session
    Name {
        #[arg(value_name = "NAME", required_unless_present = "ask", conflicts_with = "ask")]
        words: Vec<String>,
        /// Ask the model for a name; --model asks another than the session's
        #[arg(long)]
        ask: bool,
    },
    /// Choose the session's model
    Model {
        #[arg(value_name = "MODEL")]
        wanted: String,
    },
    /// Choose the session's thinking level
    Thinking { level: String },
    /// Hide the branch of an entry from the tree
    Hide {
        #[arg(required_unless_present = "undo")]
        entry: Option<EntryId>,
        /// Show it again; with no entry, all of them
        #[arg(long)]
        undo: bool,
    },
    /// Start a new session here from the branch up to an entry
    Fork { entry: EntryId },
    /// Copy the active branch into a new session here
    Clone {
        /// Copy every branch that is not hidden
        #[arg(long)]
        without_hidden: bool,
    },
    /// Keep sessions at the top of the list
    Pin(PinOrArchiveArguments),
    /// Take sessions out of the list; they can still be searched
    Archive(PinOrArchiveArguments),
    /// Move sessions to the trash
    Delete {
        /// [default: the selected session]
        #[arg(value_name = "PATH|ID")]
        targets: Vec<String>,
        /// Delete them for good
        #[arg(long)]
        permanent: bool,
    },
}

#[derive(Args)]
pub struct PinOrArchiveArguments {
    /// [default: the selected session]
    #[arg(value_name = "PATH|ID")]
    targets: Vec<String>,
    /// Take that back
    #[arg(long)]
    undo: bool,
}

fn path_line(info: &Info) -> String {
    one_line(info.path.as_deref().unwrap_or_default().chars(), 4096) + "\n"
}

fn moved(moved: &Moved) -> String {
    let place = moved.leaf_id.as_ref().map_or("the start".into(), |leaf| one_line(leaf.to_string().chars(), 200));
    let files = moved.restored.as_ref().map(files_and_outcome).unwrap_or_default();
    let prompt = moved.editor_text.as_ref().map(|text| format!("The prompt that came next:\n{}\n", printable(text)));
    format!("The conversation is at {place}.\n{files}{}", prompt.unwrap_or_default())
}

impl Shell {
    /// `selected` is what `--session` names.
    pub(super) async fn session_command(&self, command: SessionCommand, selected: Option<String>) -> Result<String> {
        let (request, session) = (self.request(), async || self.session().await.map(|info| info.session));
        // A copy belongs where the command is given, so the original's folder is not opened.
        let original = async || self.request().resume(ResumeParams::default()).await.map(|info| info.session);
        let named = |info: &Info| format!("The session is named \"{}\".\n", info.title);
        Ok(match command {
            SessionCommand::Show { entry: entry_id } => {
                let entry = request.entry(EntryParams { session: session().await?, entry_id }).await?;
                self.show(&entry, |entry| printable(&entry.text) + "\n")
            }
            SessionCommand::Goto { entry: mut entry_id, after, files, conflicts, summary, .. } => {
                let (session, summary) = (session().await?, summary.map(|instructions| SummaryParams { instructions }));
                if after {
                    entry_id = self.request().turn(EntryParams { session: session.clone(), entry_id }).await?.leaf_id;
                }
                let params =
                    NavigateParams { session, entry_id, summary, restore_files: files.then_some(true), conflicts };
                self.show(&request.navigate(params).await.map_err(|error| self.with_flag_hint(error))?, moved)
            }
            SessionCommand::Label { entry: entry_id, text } => {
                let said = if text.concat().trim().is_empty() {
                    "The entry has no label.\n"
                } else {
                    "The entry is labelled.\n"
                };
                let params = LabelParams { session: session().await?, entry_id, label: Some(text.join(" ")) };
                self.show(&request.label(params).await?, |_| said.into())
            }
            SessionCommand::Name { ask: true, .. } => {
                let model = self.request.workspace.env.options.model.clone();
                self.show(&request.auto_name(AutoNameParams { session: session().await?, model }).await?, named)
            }
            SessionCommand::Name { words, .. } => {
                let info = request.name(NameParams { session: session().await?, name: words.join(" ") }).await?;
                self.show(
                    &info,
                    |info| if info.name.is_some() { named(info) } else { "The session has no name.\n".into() },
                )
            }
            SessionCommand::Model { wanted } => {
                let session = session().await?;
                let model =
                    only_match(self.request().models(SessionParams { session: session.clone() }).await?, &wanted)?;
                let said = printable(&format!("The model is {model}.\n"));
                let params = SetModelParams { session, provider: model.provider, model_id: model.model_id };
                self.show(&request.set_model(params).await?, |_| said)
            }
            SessionCommand::Thinking { level } => {
                let wanted = level.clone();
                let info = request.set_thinking(SetThinkingParams { session: session().await?, level }).await?;
                self.show(&info, |info| format!("{}\n", thinking_report(info, &wanted)))
            }
            SessionCommand::Hide { entry: entry_id, undo } => {
                let info = request.hide(HideParams { session: session().await?, entry_id, undo: Some(undo) }).await?;
                self.show(&info, |info| {
                    format!("{} hidden now.\n", counted(info.hidden_branches, "branch is", "branches are"))
                })
            }
            SessionCommand::Fork { entry: entry_id } => {
                let fork = request.fork(ForkParams { session: original().await?, entry_id, files: None }).await?;
                if !fork.info.saved {
                    let why = "No message comes before that, so the fork would be empty. `pitree -p` starts a session.";
                    return Err(ErrorKind::NothingToDo.because(why));
                }
                self.show(&fork, |fork| path_line(&fork.info))
            }
            SessionCommand::Clone { without_hidden: true } => {
                let params = ForkTreeParams { session: original().await?, root: None, without_hidden: Some(true) };
                self.show(&request.fork_tree(params).await?, path_line)
            }
            SessionCommand::Clone { .. } => {
                self.show(&request.clone_branch(SessionParams { session: original().await? }).await?, path_line)
            }
            SessionCommand::Pin(shelving) => {
                self.show_marked(&request.pin(self.to_pin_or_archive(shelving, selected).await?).await?)
            }
            SessionCommand::Archive(shelving) => {
                self.show_marked(&request.archive(self.to_pin_or_archive(shelving, selected).await?).await?)
            }
            SessionCommand::Delete { targets, permanent: true } if targets.is_empty() && selected.is_none() => {
                return Err(ErrorKind::InvalidParams.because("Name the sessions that --permanent is to delete."));
            }
            SessionCommand::Delete { targets, permanent } => {
                self.delete(self.paths(targets, selected).await?, permanent).await?
            }
        })
    }

    /// Those that are named need not be sessions that can be opened.
    async fn paths(&self, targets: Vec<String>, selected: Option<String>) -> Result<Vec<String>> {
        if selected.is_some() && !targets.is_empty() {
            return Err(
                ErrorKind::InvalidParams.because("Name the sessions after the command or with --session, not both.")
            );
        }
        let workspace = &self.request.workspace;
        let resolve = |target: &String| Ok(workspace.resolve(&workspace.env.cwd, target)?.to_string_lossy().into());
        let named = selected.iter().chain(&targets).map(resolve).collect::<Result<Vec<String>>>()?;
        if !named.is_empty() {
            return Ok(named);
        }
        let no_file = || ErrorKind::NothingToDo.because("An ephemeral session has no file.");
        Ok(vec![self.session().await?.path.ok_or_else(no_file)?])
    }

    async fn to_pin_or_archive(
        &self,
        PinOrArchiveArguments { targets, undo }: PinOrArchiveArguments,
        selected: Option<String>,
    ) -> Result<ShelveParams> {
        Ok(ShelveParams { paths: self.paths(targets, selected).await?, undo: Some(undo) })
    }

    fn show_marked(&self, shelved: &Shelved) -> String {
        self.show(shelved, |shelved| format!("{}\n", shelved.message))
    }

    async fn delete(&self, paths: Vec<String>, permanent: bool) -> Result<String> {
        let done = if permanent { "Deleted" } else { "Moved to the trash:" };
        let said = paths.iter().map(|path| format!("{done} {}\n", one_line(path.chars(), 4096))).collect();
        let params = DeleteParams { paths, permanent: Some(permanent) };
        let deleted = self.request().delete(params).await.map_err(|error| match error.kind {
            ErrorKind::NoTrash => error.kind.because(format!("{error} --permanent deletes it for good.")),
            _ => error,
        })?;
        Ok(self.show(&deleted, |_| said))
    }
}
