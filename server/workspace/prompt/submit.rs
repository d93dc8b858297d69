//! Sending what the user typed: a prompt, a shell line or a command.

use std::sync::Arc;

use crate::{
    agent::{Follows, UserShellCommand},
    api::*,
    config::{Config, commands::UserCommand},
    data::{SentDraft, TypedCommands},
    error::{Error, ErrorKind, Result},
    input::{Line, commands, expansion::expand, mentions},
    session::message::Block,
    workspace::{OpenSession, Request, Task, prompt::sending::Admitted},
};

impl Request {
    pub fn submit(self, SubmitParams { prompt, steer }: SubmitParams) -> Task<Submitted> {
        self.begin_submitted(prompt, steer == Some(true)).unwrap_or_else(|error| Task::spawn(async { Err(error) }))
    }

    /// As [`Self::prompt`], with the comments.
    pub fn prompt_with_comments(self, SubmitParams { mut prompt, steer }: SubmitParams) -> Task<Answered> {
        let admitted = self
            .take_draft(&prompt)
            .and_then(|(open, draft)| self.admit_with_comments(open, &mut prompt, draft, steer == Some(true)));
        match steer {
            Some(true) => Task::after(admitted.map(|admitted| self.steer_as_it_is(admitted, prompt))),
            _ => Task::after(admitted.map(|admitted| self.send_as_it_is(admitted, prompt))),
        }
    }

    fn admit_with_comments(
        &self,
        open: Arc<OpenSession>,
        prompt: &mut PromptParams,
        draft: Option<SentDraft>,
        steers: bool,
    ) -> Result<Admitted> {
        let comments = open.take_comments();
        if prompt.text.trim().is_empty() {
            prompt.text = comments.stand_in_text().unwrap_or_default();
        }
        Ok(self.admit(open, prompt, draft, steers)?.with(comments))
    }

    fn begin_submitted(self, mut prompt: PromptParams, steers: bool) -> Result<Task<Submitted>> {
        let (open, draft) = self.take_draft(&prompt)?;
        let text = prompt.text.clone();
        let (name, argument) = match Line::of(&text) {
            Line::Prompt => {
                let admitted = self.admit_with_comments(open, &mut prompt, draft, steers)?;
                return Ok(Task::spawn(self.send_prompt(admitted, prompt, None)));
            }
            Line::Shell { command, excluded } => {
                let command = UserShellCommand { command: command.to_owned(), excluded };
                return self.begin_shell_line(open, prompt.leaf_id, draft, command);
            }
            Line::Command { name, argument } => (name.to_owned(), argument.map(str::to_owned)),
        };
        if let Some(own) = commands::find(commands::SHARED_WITH_PI, &name) {
            return self.begin_own_command(open, own, argument, draft);
        }
        // It takes its place first, since finding the user's commands may have to wait for Pi.
        let admitted = self.admit(open, &prompt, draft, steers)?;
        Ok(Task::spawn(self.find_and_run_command(admitted, prompt, name, argument)))
    }

    async fn find_and_run_command(
        self,
        admitted: Admitted,
        prompt: PromptParams,
        name: String,
        argument: Option<String>,
    ) -> Result<Submitted> {
        let open = admitted.open.clone();
        let found = admitted.ticket.cancel.run_until_cancelled(self.user_commands(&open)).await;
        let user_command = found.ok_or_else(Error::cancelled)?.map(|all| all.into_iter().find(|it| it.name == name));
        let command = match (user_command, commands::find(commands::ONLY_OURS, &name)) {
            (Ok(Some(command)), _) => Some(command),
            (_, Some(own)) => return self.begin_own_command(open, own, argument, admitted.leave())?.await,
            (Err(error), None) => return Err(error),
            (Ok(None), None) => {
                refuse_unknown(&open.config(&self.workspace), &name, argument.as_deref()).map(|()| None)?
            }
        };
        let takes_comments = command.as_ref().is_none_or(|it| expand(it, "").is_ok_and(|text| text.is_some()));
        let admitted = if takes_comments { admitted.with(open.take_comments()) } else { admitted };
        self.send_prompt(admitted, prompt, command).await
    }

    pub fn take_back(self, params: TakeBackParams) -> Task<TakenBack> {
        let taken = self.workspace.open(&params.session).map(|open| open.runner.take_back(params.id));
        Task::spawn(async { taken?.await.map(|(message, draft)| TakenBack { message, draft }) })
    }

    /// Those of the engine that runs.
    pub(crate) async fn user_commands(&self, open: &Arc<OpenSession>) -> Result<Vec<UserCommand>> {
        let config = self.config_for_running(open).await?;
        let (shared, settings) = (open.clone(), config.clone());
        match self
            .on_blocking_thread(move |it| Ok((!it.runs_on_pi(&shared, &settings)).then(|| settings.user_commands())))
            .await?
        {
            Some(commands) => Ok(commands),
            None => open.pi.commands(&config, &self.user(open, &open.closing)).await,
        }
    }

    async fn send_prompt(
        self,
        admitted: Admitted,
        params: PromptParams,
        command: Option<UserCommand>,
    ) -> Result<Submitted> {
        admitted.ready().await?;
        let (open, leaf_id) = (admitted.open.clone(), params.leaf_id.clone());
        // Now, so that a refusal does not wait for the run.
        let mut content = self.content_with(&open, &params, &command, self.comment_blocks(&admitted).await?).await?;
        if let Some(end) = admitted.ticket.steer(&content).await {
            return self.await_steered(admitted, end).await.map(Submitted::from);
        }
        let follows = admitted.ticket.turn().await?;
        if follows != Follows::Nothing {
            // The run may have changed the files that it mentions.
            content = self.content_with(&open, &params, &command, self.comment_blocks(&admitted).await?).await?;
        }
        self.run_prompt(admitted, follows.leaf_after(leaf_id), content).await.map(Submitted::from)
    }

    pub(crate) async fn typed_content(
        &self,
        open: &Arc<OpenSession>,
        params: &PromptParams,
        command: &Option<UserCommand>,
    ) -> Result<Vec<Block>> {
        self.content_with(open, params, command, Vec::new()).await
    }

    async fn content_with(
        &self,
        open: &Arc<OpenSession>,
        params: &PromptParams,
        command: &Option<UserCommand>,
        comments: Vec<Block>,
    ) -> Result<Vec<Block>> {
        let (shared, params, command, buffers) = (open.clone(), params.clone(), command.clone(), self.buffers.clone());
        let content = self.on_blocking_thread(move |it| {
            let (open, config, typed) = (&*shared, shared.config(it), params.text.trim());
            let mentions = mentions::find(typed, &config);
            let plain = mentions::without_ids(typed, &mentions);
            let mut content = it.content(open, plain.clone(), params.attachments.unwrap_or_default(), &*buffers)?;
            // A file that is only named stays in the text, which is all that an extension's command gets.
            let was_attached =
                content.len() > 1 || mentions.iter().any(|it| matches!(it.target, mentions::Target::Stored(_)));
            content.extend(it.mentioned(open, &config, &mentions, &*buffers)?);
            content.extend(comments);
            it.check_images(open, &config, &content)?;
            let (Some(command), Line::Command { argument, .. }) = (command, Line::of(&plain)) else {
                return Ok(content);
            };
            let expansion = expand(&command, argument.unwrap_or_default())?;
            if open.file.path.is_some() && !command.name.starts_with("skill:") {
                open.warn_of(TypedCommands::of(&it.env.data_folder(), &open.cwd).add(typed, expansion.as_deref()));
            }
            // Pi expands it itself, after its extensions have seen it. But it would take attached text for arguments.
            let has_attached_text = content[1..].iter().any(|block| matches!(block, Block::Text { .. }));
            match expansion {
                Some(text) if text.trim().is_empty() => {
                    return Err(ErrorKind::InvalidParams.because(format!("/{} gives an empty prompt.", command.name)));
                }
                Some(text) if has_attached_text || !it.runs_on_pi(open, &config) => content[0] = Block::text(text),
                None if was_attached => {
                    let why = format!("/{} is a command of an extension, which takes no attachments.", command.name);
                    return Err(ErrorKind::InvalidParams.because(why));
                }
                None => content.truncate(1),
                Some(_) => {}
            }
            Ok(content)
        });
        content.await.map_err(|error| self.workspace.with_remedy(open, error))
    }
}

/// An unknown word alone is a slip. With more words it is a prompt, such as "/health gives 500".
fn refuse_unknown(config: &Config, name: &str, argument: Option<&str>) -> Result<()> {
    let why = match (commands::refusal(name), name.strip_prefix("skill:")) {
        (Some(why), _) => why,
        (_, Some(skill)) => {
            let mut causes = vec![format!("There is no skill \"{skill}\".")];
            config.skills(&mut causes);
            causes.extend((!config.trusted).then(|| "A project's own skills need its trust.".into()));
            causes.join(" ")
        }
        _ if argument.is_none() => format!("There is no command /{name}. Type / to see them all."),
        _ => return Ok(()),
    };
    Err(ErrorKind::InvalidParams.because(why))
}

impl From<Answered> for Submitted {
    fn from(answered: Answered) -> Self {
        Self { answered, message: None, action: None }
    }
}
