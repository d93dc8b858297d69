//! The command line: thin commands over the workspace, for a person or, with `--json`, a script.

mod args;
mod attempts;
mod blame;
mod commit;
mod draw;
mod files;
mod pi_extension;
mod print;
mod running;
mod session_commands;
mod terminal;

use std::{
    io::{IsTerminal, Write},
    sync::Arc,
};

pub use args::Arguments;
use args::{Command, Select};
use clap::CommandFactory;
use serde::Serialize;
use serde_json::json;
use session_commands::SessionCommand;
use terminal::Terminal;

use crate::{
    agent::Watchers,
    api::*,
    config::{Config, Environment, Options},
    error::{Error, ErrorKind, Result, blocking},
    platform,
    text::printable,
    workspace::{Request, Workspace},
};

/// Returns the exit code.
pub async fn run(arguments: Arguments) -> u8 {
    let json = arguments.json;
    let Done { output, is_exact, failure: complaint } = match start(arguments).await {
        Ok(done) => done,
        Err(error) if json => {
            let mut report = json!(ErrorData { remedy: None, ..ErrorData::from(&error) });
            report["message"] = error.message.as_str().into();
            Done { failure: Some(error.message), ..Done::text(format!("{}\n", json!({ "error": report }))) }
        }
        Err(error) => Done { failure: Some(error.message), ..Done::text(String::new()) },
    };
    // anstream drops the colours when stdout is no terminal.
    let written = if json || is_exact {
        std::io::stdout().write_all(output.as_bytes())
    } else {
        anstream::stdout().write_all(output.as_bytes())
    };
    let unwritten = written.err().filter(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe);
    let Some(complaint) = complaint.or(unwritten.map(|cause| format!("Cannot write the output: {cause}"))) else {
        return 0;
    };
    let _ = writeln!(std::io::stderr(), "pitree: {}", printable(&complaint));
    1
}

struct Done {
    output: String,
    /// Every byte counts, as in a patch.
    is_exact: bool,
    failure: Option<String>,
}

impl Done {
    fn text(output: String) -> Self {
        Self { output, is_exact: false, failure: None }
    }

    /// For a file or a program. A terminal gets it without what could steer it.
    fn exact(output: String) -> Self {
        let output = if std::io::stdout().is_terminal() { printable(&output) } else { output };
        Self { is_exact: true, ..Self::text(output) }
    }
}

struct Shell {
    request: Request,
    terminal: Arc<Terminal>,
    json: bool,
}

async fn start(arguments: Arguments) -> Result<Done> {
    let env = Environment::capture(Options { approvals: Some(false), ..arguments.options() })?;
    let agreed = match &arguments.command {
        Some(Command::Share { yes } | Command::Undo { yes, .. }) => *yes,
        Some(Command::Restore(restore)) => restore.how.yes,
        Some(Command::Revert(turn) | Command::Apply(turn)) => turn.how.yes,
        Some(Command::OfSession(SessionCommand::Goto { yes, .. })) => *yes,
        Some(Command::OfAttempts(attempts::AttemptCommand::Take { yes, .. })) => *yes,
        // It holds locks until Pi's run ends, so a signal must end it at once.
        Some(Command::PiExtension { record: true, .. }) => {
            let cwd = env.cwd.clone();
            blocking(move || pi_extension::record(Config::load(&Arc::new(env), &cwd))).await?;
            return Ok(Done::text(String::new()));
        }
        _ => false,
    };
    let terminal = Arc::new(Terminal::new(agreed));
    let roots = vec![env.cwd.clone()];
    let env = Arc::new(env);
    let workspace = Workspace::new(env.clone(), roots, arguments.selection(), terminal.clone());
    let shell = Shell {
        request: Request { workspace: workspace.clone(), cancel: Default::default(), env, buffers: terminal.clone() },
        terminal,
        json: arguments.json,
    };
    let cancel = shell.request.cancel.clone();
    tokio::spawn(async move {
        tokio::select! {
            Ok(()) = platform::interrupted() => cancel.cancel(),
            Ok(()) = platform::hung_up() => cancel.cancel(),
            else => {}
        }
    });
    let work = async {
        match (arguments.print.is_empty(), arguments.command) {
            (false, None) => shell.print(arguments.print, arguments.steer).await,
            (true, Some(Command::OfSession(SessionCommand::Delete { .. }))) if arguments.select.fork.is_some() => {
                Err(ErrorKind::InvalidParams.because("With --fork, only a new copy would be deleted. Leave it out."))
            }
            (true, Some(command)) => shell.command(command, arguments.select).await,
            _ => {
                Err(ErrorKind::InvalidParams
                    .because("Give one of a command, -p PROMPT and --stdio. See pitree --help."))
            }
        }
    };
    let result = shell.terminal.waiting_for(work).await;
    workspace.shut_down().await;
    result
}

impl Shell {
    fn request(&self) -> Request {
        self.request.clone()
    }

    fn show<T: Serialize>(&self, result: &T, draw: impl FnOnce(&T) -> String) -> String {
        if self.json { format!("{}\n", json!(result)) } else { draw(result) }
    }

    /// The selected session. As in Pi, it runs in its own folder wherever the command was given.
    async fn session(&self) -> Result<Info> {
        let info = self.request().resume(ResumeParams::default()).await?;
        if std::path::Path::new(&info.cwd) == self.request.workspace.env.cwd {
            return Ok(info);
        }
        self.request.workspace.change_roots(vec![info.cwd.into()], &[]);
        self.request().info(SessionParams { session: info.session }).await
    }

    /// For the commands that have `--yes` and `--conflicts`, in place of an editor's questions.
    fn with_flag_hint(&self, error: Error) -> Error {
        let hint = match error.kind {
            ErrorKind::Conflict => "Give --conflicts keep or --conflicts overwrite.",
            ErrorKind::Cancelled if !self.request.cancel.is_cancelled() => "In a script, --yes agrees.",
            _ => return error,
        };
        Error { message: format!("{error} {hint}"), ..error }
    }

    fn absolute(&self, path: String) -> String {
        let env = &self.request.workspace.env;
        env.path(&path, &env.cwd).to_string_lossy().into()
    }

    async fn command(&self, command: Command, select: Select) -> Result<Done> {
        let (is_selected, target) = (select.names_a_session(), select.session);
        let words = |words: Vec<String>| Some(words.join(" ")).filter(|text| !text.is_empty());
        let handle = async || self.session().await.map(|info| SessionParams { session: info.session });
        let output = match command {
            Command::List { query, scope, archived, moved, named, sort, limit } => {
                let params = ListParams {
                    query: words(query),
                    all: Some(scope.all),
                    repository: Some(scope.repository),
                    archived: Some(archived),
                    moved: Some(moved || !self.json),
                    named_only: Some(named),
                    sort,
                    limit,
                    ..Default::default()
                };
                self.show(&self.request().list(params).await?, |listing| draw::listing(listing, archived))
            }
            Command::Search { query, scope, offset, limit } => {
                let params = SearchParams {
                    query: query.join(" "),
                    root: None,
                    all: Some(scope.all),
                    repository: Some(scope.repository),
                    offset,
                    limit,
                };
                self.show(&self.request().search(params).await?, |hits| draw::hits(hits, offset.unwrap_or(0)))
            }
            Command::Tree { query, turns, hidden, filter, offset, limit } => {
                let info = self.session().await?;
                let params = TreeParams {
                    session: info.session.clone(),
                    filter,
                    turns: Some(turns),
                    hidden: Some(hidden),
                    query: words(query),
                    offset,
                    limit,
                    ..Default::default()
                };
                self.show(&self.request().tree(params).await?, |tree| draw::tree(&info, tree))
            }
            Command::Info { check } => {
                let mut info = self.session().await?;
                if check {
                    let session = || SessionParams { session: info.session.clone() };
                    self.request().models(session()).await?;
                    info = self.request().info(session()).await?;
                }
                self.show(&info, draw::facts)
            }
            Command::Context { omit, replace, restore } => {
                self.context(handle().await?.session, omit, replace, restore).await?
            }
            Command::Compare { left, right } => {
                let (left_id, right_id) = (left.as_str().into(), right.as_deref().map(Into::into));
                let params = CompareParams { session: handle().await?.session, left_id, right_id };
                self.show(&self.request().compare(params).await?, draw::comparison)
            }
            Command::Diff { entry, to } => return self.diff(entry, to).await,
            Command::Blame { file, lines, repository } => self.blame(file, lines, repository).await?,
            Command::OfSession(command) => self.session_command(command, target).await?,
            Command::OfRunning(command) => self.running_command(command, is_selected).await?,
            Command::OfAttempts(command) => return self.attempt_command(command).await,
            Command::Outlived => self.request.workspace.describe_outlived().await.unwrap_or_default().into(),
            Command::Saved { file } => self.request.workspace.note_save(&file).map(|()| String::new())?,
            Command::Restore(arguments) => self.restore(arguments).await?,
            Command::Pending => self.pending().await?,
            Command::Keep(arguments) => self.review(arguments, false).await?,
            Command::Undo { last: true, conflicts, .. } => {
                let undone = self.request().undo_last(UndoParams { session: handle().await?.session, conflicts }).await;
                self.show_reviewed(&undone.map_err(|error| self.with_flag_hint(error))?)
            }
            Command::Comment(arguments) => self.comment(arguments).await?,
            Command::Commit(arguments) => self.commit(arguments).await?,
            Command::TakeHunk { from, other, file, line } => self.take_hunk(from, other, file, line).await?,
            Command::Undo { review, .. } => self.review(review, true).await?,
            Command::Revert(turn) => self.show_restored(self.request().revert(self.turn_params(turn).await?).await)?,
            Command::Apply(turn) => self.show_restored(self.request().apply(self.turn_params(turn).await?).await)?,
            Command::Redo { conflicts } => self
                .show_reviewed(&self.request().redo(UndoParams { session: handle().await?.session, conflicts }).await?),
            Command::Approvals { remove } => {
                let approvals = self.request().approvals(ApprovalsParams { root: None, remove }).await?;
                self.show(&approvals, |it| it.rules.iter().map(|rule| printable(rule) + "\n").collect())
            }
            Command::Checkpoint { prune } => self.checkpoint(prune).await?,
            Command::PiExtension { install, .. } => {
                let env = &self.request.workspace.env;
                let change = if install { pi_extension::install } else { pi_extension::uninstall };
                let (path, message) = change(&Config::load(env, &env.cwd))?;
                self.show(&json!({ "path": path.to_string_lossy() }), |_| printable(&format!("{message}\n")))
            }
            Command::Compact { dry_run: true, keep_from, .. } => {
                let params = ContextViewParams { session: handle().await?.session, keep_from };
                self.show(&self.request().context_view(params).await?, draw::context)
            }
            Command::Compact { instructions, summary_model: model, keep_from, .. } => {
                let params = CompactParams {
                    session: handle().await?.session,
                    instructions: words(instructions),
                    model,
                    keep_from,
                };
                self.show(&self.request().compact(params).await?, |done| format!("{}\n", done.message))
            }
            Command::Export { path, format, no_redact, force } => {
                let (session, redact, overwrite) = (handle().await?.session, Some(!no_redact), Some(force));
                return self.export(ExportParams { session, format, path, redact, overwrite }).await;
            }
            Command::Secrets { keep, add } => {
                let add = match add {
                    true => {
                        Some(self.terminal.read_line("A value to redact").await.unwrap_or(terminal::piped().await?))
                    }
                    false => None,
                };
                let params = SecretsParams { session: handle().await?.session, keep, add, ask: None };
                self.show(&self.request().secrets(params).await?, draw::secrets)
            }
            Command::Share { .. } => {
                let shared = self.request().share(handle().await?).await.map_err(|error| self.with_flag_hint(error))?;
                self.show(&shared, |it| printable(&format!("{}\nDelete it at {}\n", it.url, it.gist_url)))
            }
            Command::Repair { path } => {
                let path = match path.or(target) {
                    Some(path) => path,
                    None => match self.session().await {
                        Ok(info) => info.path.unwrap_or_default(),
                        Err(error) => ErrorData::from(&error).path.ok_or(error)?,
                    },
                };
                self.show(&self.request().repair(RepairParams { path, root: None }).await?, draw::repaired)
            }
            Command::Models => {
                let session = handle().await?;
                let models = self.request().models(session.clone()).await?;
                match self.request().info(session).await?.blocked.filter(|_| models.models.is_empty()) {
                    Some(why) => return Err(ErrorKind::NoModel.because(why)),
                    None => self.show(&models, draw::models),
                }
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "pitree", &mut script);
                String::from_utf8_lossy(&script).into()
            }
        };
        Ok(Done::text(output))
    }

    async fn context(
        &self,
        session: String,
        omit: Option<String>,
        replace: Vec<String>,
        restore: Option<String>,
    ) -> Result<String> {
        if let Some(entry) = omit.as_ref().or(restore.as_ref()).or(replace.first()) {
            let (entry_id, replacement) = (entry.as_str().into(), replace.get(1).cloned());
            let params =
                EditContextParams { session: session.clone(), entry_id, replacement, restore: Some(restore.is_some()) };
            self.request().edit_context(params).await?;
        }
        Ok(match self.json {
            true => format!("{}\n", json!(self.request().context(LeafParams { session, leaf_id: None }).await?)),
            false => draw::context(&self.request().context_view(ContextViewParams { session, keep_from: None }).await?),
        })
    }

    async fn export(&self, params: ExportParams) -> Result<Done> {
        if params.path.as_deref() != Some("-") {
            let params = ExportParams { path: params.path.map(|path| self.absolute(path)), ..params };
            return Ok(Done::text(self.show(&self.export_to_file(params).await?, draw::exported)));
        }
        let (text, exported) = self.request().export_as_text(params).await?;
        if self.json {
            let mut result = json!(exported);
            result["text"] = text.into();
            return Ok(Done::text(format!("{result}\n")));
        }
        self.terminal.say(&format!("pitree: {}", exported.message));
        Ok(Done::exact(text))
    }

    async fn export_to_file(&self, params: ExportParams) -> Result<Exported> {
        let exists = match self.request().export(params.clone()).await {
            Err(error) if error.kind == ErrorKind::Exists => error,
            other => return other,
        };
        if !self.terminal.agrees(&exists.message, "Keep it", "Replace it").await {
            return Err(exists
                .kind
                .because("Nothing was exported. Give another path, or --force to replace the file."));
        }
        self.request().export(ExportParams { overwrite: Some(true), ..params }).await
    }
}
