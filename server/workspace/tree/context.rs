//! What the model sees: reading it, and shaping it with context edits.

use crate::{
    agent::{Work, system_tokens},
    api::*,
    data::DraftPlace,
    error::{ErrorKind, Result},
    session::{
        Flavor, Ix, Kind, Session,
        context::{ContextStatus, message_text},
        cut::Cut,
        rows::role,
    },
    text::{counted, one_line, short_count},
    workspace::{Request, Task, runs::compacting_and_naming::to_keep},
};

const BAR_WIDTH: usize = 20;

impl Request {
    pub async fn context(self, params: LeafParams) -> Result<Context> {
        self.read_until_cancelled(move |it| {
            let session = it.open(&params.session)?.file.session();
            let leaf = session.leaf(params.leaf_id.as_ref())?;
            Ok(Context {
                messages: session.context(leaf).messages()?,
                model: session.model_at(leaf).cloned(),
                thinking_level: session.thinking_at(leaf).unwrap_or("off").into(),
            })
        })
        .await
    }

    pub async fn context_view(self, params: ContextViewParams) -> Result<ContextView> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            let (config, session) = (open.config(it), open.file.session());
            let (leaf, context) = (session.position, session.context(session.position));
            let cut = context.require_cut(leaf, &to_keep(&config, &session, leaf, params.keep_from.as_ref())?);
            let cut = if open.runner.owner.is_running() { Err(Work::refusal("compact")) } else { cut };
            let first_kept = cut.as_ref().ok().map(|cut| cut.first_kept);

            let mut items =
                vec![item(Kind::System, "prompt and tools".into(), system_tokens(&context.system()?, &config))];
            for &ix in context.entries.iter().filter(|&&ix| context.contains(ix)) {
                let (node, context_status) = (&session[ix], context.status(ix));
                let never_sent =
                    node.kind == Kind::Assistant && matches!(node.flavor, Flavor::Failed | Flavor::Aborted);
                if !node.kind.is_conversation() || node.kind == Kind::Unknown || never_sent {
                    continue;
                }
                let replaced = if context_status == Some(ContextStatus::Replaced) {
                    context.messages_of(ix)?.last().map(message_text)
                } else {
                    None
                };
                let text = replaced.map_or_else(|| session.preview(ix), |text| one_line(text.chars(), 160));
                items.push(ContextItem {
                    entry_id: Some(node.id.clone()),
                    context: context_status,
                    editable: node.kind.is_editable(),
                    would_summarize: first_kept.is_some_and(|first| ix < first || node.kind == Kind::Compaction),
                    ..item(node.kind, text, context.tokens_of(ix)?)
                });
            }
            let part = |summarized: bool| {
                let part = items[1..].iter().filter(|item| item.would_summarize == summarized);
                format!(
                    "{} ({} tokens)",
                    counted(part.clone().count(), "item", "items"),
                    short_count(part.map(|it| it.tokens).sum())
                )
            };
            let compaction = cut.map_or_else(
                |why| why.message,
                |cut| {
                    format!(
                        "Compacting summarises {} and keeps {}. {}",
                        part(true),
                        part(false),
                        turns_of(&session, &cut)
                    )
                },
            );
            // A session that has recorded no system prompt still gets one.
            let listed = items.iter().map(|item| item.tokens).sum();
            let Fullness { tokens, window, .. } = open.fullness(&config, &session);
            let fullness = Fullness::new(tokens.max(listed), window);
            let filled =
                fullness.percent.map(|percent| ((percent / 100.0 * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH));
            let bar = filled.map(|filled| "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled)).unwrap_or_default();
            Ok(ContextView {
                items,
                bar: format!("{} {bar}", fullness.describe()).trim_end().into(),
                fullness,
                compaction,
                compactable: first_kept.is_some(),
            })
        })
        .await
    }

    pub fn edit_context(self, params: EditContextParams) -> Task<Info> {
        let (handle, entry) = (params.session.clone(), params.entry_id.clone());
        let replaced_in = self.workspace.open(&handle).ok().filter(|_| params.replacement.is_some());
        let plan = move |session: &Session| {
            let (mut entries, context) = (session.find_all(&params.entry_id)?, session.context(session.position));
            let refuse = |why: &str| Err(ErrorKind::InvalidParams.because(why));
            entries.retain(|&ix| session[ix].kind.is_editable());
            if entries.is_empty() {
                return refuse("Only prompts, replies, tool results and notes can be omitted or replaced.");
            }
            entries.retain(|&ix| context.contains(ix));
            let Some((&first, rest)) = entries.split_first() else {
                return refuse("The model does not see that entry: it is on another branch or was summarised.");
            };
            match params.replacement {
                _ if params.restore == Some(true) => context.restore(&entries),
                Some(text) => Ok([context.replace(first, text)?, context.omit(rest)].concat()),
                None => Ok(context.omit(&entries)),
            }
        };
        let adjusted = self.adjust(&handle, |request, open| async move {
            request.on_blocking_thread(move |_| plan(&open.file.session())).await
        });
        Task::spawn(async move {
            let info = adjusted.await?;
            replaced_in.iter().for_each(|open| open.runner.drafts.forget(DraftPlace::Replacement, &entry));
            Ok(info)
        })
    }
}

/// Which turns go, and where what stays begins.
fn turns_of(session: &Session, cut: &Cut) -> String {
    let quoted = |prompt: Ix| format!("“{}”", one_line(session.preview(prompt).chars(), 40));
    let gone: Vec<_> = cut.history.iter().copied().filter(|&ix| session[ix].kind == Kind::User).collect();
    let goes = match gone[..] {
        [] => String::new(),
        [only] => format!("The turn {} goes. ", quoted(only)),
        [first, .., last] => format!("{} turns go, from {} to {}. ", gone.len(), quoted(first), quoted(last)),
    };
    let first_said = session
        .branch(session.position)
        .into_iter()
        .find(|&ix| ix >= cut.first_kept && session[ix].kind.is_conversation());
    let stays = first_said.and_then(|ix| session.prompt_of(ix)).map(|prompt| match prompt < cut.first_kept {
        true => format!("What stays begins inside {}.", quoted(prompt)),
        false => format!("All from {} on stays.", quoted(prompt)),
    });
    (goes + &stays.unwrap_or_default()).trim_end().to_owned()
}

fn item(kind: Kind, text: String, tokens: u64) -> ContextItem {
    let (role, tokens_text) =
        (if kind == Kind::ToolResult { "result" } else { role(kind) }.into(), short_count(tokens));
    ContextItem {
        entry_id: None,
        kind,
        role,
        text,
        tokens,
        tokens_text,
        context: None,
        editable: false,
        would_summarize: false,
    }
}
