//! `pitree comment` and `pitree commit`.

use std::{
    io::{IsTerminal, stdin},
    ops::RangeInclusive,
};

use clap::Args;

use super::{Shell, blame::parse_lines, files::file_lines};
use crate::{
    api::*,
    error::{Error, ErrorKind, Result},
    text::{one_line, printable},
};

#[derive(Args)]
pub struct CommentArguments {
    /// With no file, they are listed
    #[arg(requires_all = ["lines", "text"])]
    file: Option<String>,
    /// As 10 or 10,20, from 1. One line stands for the change that it is in
    #[arg(value_parser = parse_lines)]
    lines: Option<RangeInclusive<usize>>,
    text: Vec<String>,
    #[arg(long, num_args = 2, value_names = ["ID", "TEXT"], conflicts_with_all = ["file", "remove"])]
    change: Vec<String>,
    #[arg(long, value_name = "ID", conflicts_with = "file")]
    remove: Option<String>,
}

#[derive(Args)]
pub struct CommitArguments {
    /// Any entry of each turn [default: all that is kept and not yet committed]
    entries: Vec<String>,
    /// [default: the prompts, for you to edit]
    #[arg(short, long)]
    message: Option<String>,
    /// Have the model write the message, for you to edit
    #[arg(long, conflicts_with = "message")]
    ask_model: bool,
    /// Only show the message and the files
    #[arg(long)]
    dry_run: bool,
    /// Print the message, and take it as it is
    #[arg(long)]
    yes: bool,
}

impl Shell {
    pub(super) async fn comment(&self, arguments: CommentArguments) -> Result<String> {
        let CommentArguments { file, lines, text, change, remove } = arguments;
        let (session, id) = (self.session().await?.session, remove.or(change.first().cloned()));
        let comments = match file.is_some() || id.is_some() {
            false => self.request().pending(SessionParams { session }).await?.comments,
            true => {
                let params = CommentParams {
                    session,
                    id,
                    text: change.get(1).cloned().unwrap_or(text.join(" ")),
                    path: file.map(|file| self.absolute(file)),
                    start: lines.as_ref().map(|lines| lines.start() - 1),
                    end: lines.filter(|lines| lines.start() != lines.end()).map(|lines| *lines.end()),
                    ..CommentParams::default()
                };
                self.request().comment(params).await?.comments
            }
        };
        let line =
            |it: &Comment| format!("{}  {}:{}  {}\n", it.id, it.path, it.start + 1, one_line(it.text.chars(), 200));
        Ok(self.show(&Comments { comments }, |all| match &all.comments[..] {
            [] => "No comments.\n".into(),
            comments => printable(&String::from_iter(comments.iter().map(line))),
        }))
    }

    pub(super) async fn commit(&self, arguments: CommitArguments) -> Result<String> {
        let CommitArguments { entries, mut message, ask_model, dry_run, yes } = arguments;
        let session = self.session().await?.session;
        let entry_ids = Some(Vec::from_iter(entries.iter().map(|id| id.as_str().into())));
        let params = |message, dry_run| CommitParams {
            session: session.clone(),
            entry_ids: entry_ids.clone(),
            message,
            dry_run,
        };
        if message.is_none() || dry_run {
            let preview = match ask_model {
                true => {
                    self.request()
                        .commit_message(CommitMessageParams { session: session.clone(), entry_ids: entry_ids.clone() })
                        .await?
                }
                false => self.request().commit(params(message, Some(true))).await?,
            };
            let template = preview.template.clone().unwrap_or_default();
            if dry_run {
                return Ok(self.show(&preview, |_| printable(&template)));
            }
            message = Some(self.seen_message(&session, template, yes).await?);
        }
        let committed = self.request().commit(params(message.clone(), None)).await;
        let committed = committed
            .inspect_err(|_| self.terminal.say(&format!("The message was:\n{}", message.unwrap_or_default())))?;
        Ok(self.show(&committed, |it| format!("{}{}\n", file_lines(&it.files), printable(&it.message))))
    }

    /// No conversation text goes into a commit that the user has not seen.
    async fn seen_message(&self, session: &str, template: String, is_agreed: bool) -> Result<String> {
        if is_agreed || !stdin().is_terminal() {
            self.terminal.say(&template);
            let unseen =
                || ErrorKind::Cancelled.because("Nothing was committed. Give -m MESSAGE, or --yes for this one.");
            return is_agreed.then_some(template).ok_or_else(unseen);
        }
        let editor = self.request.editor_for_messages(session).await?;
        self.terminal
            .handed_over(move || {
                let failed = Error::io("run", editor.as_ref());
                let folder = tempfile::tempdir().map_err(failed)?;
                let file = folder.path().join("COMMIT_EDITMSG");
                std::fs::write(&file, template).map_err(failed)?;
                let mut shell = std::process::Command::new("sh");
                if !shell.args(["-c", &format!("{editor} \"$0\"")]).arg(&file).status().map_err(failed)?.success() {
                    return Err(ErrorKind::Cancelled.because("The editor has failed, so nothing was committed."));
                }
                std::fs::read_to_string(&file).map_err(failed)
            })
            .await
    }
}
