//! The `bash` tool.

use serde::Deserialize;
use serde_json::json;

use super::Output;
use crate::{
    agent::{
        Run,
        live::Live,
        shell::{Command, Ending},
    },
    error::Result,
    lenient::or_quoted,
};

#[derive(Deserialize)]
pub struct Arguments {
    command: String,
    #[serde(default, deserialize_with = "or_quoted")]
    timeout: Option<f64>,
}

/// A command that fails is no error here, since its result still says where it ran.
pub async fn run(
    run: &Run,
    title: &str,
    Arguments { command, timeout }: Arguments,
    is_confined: bool,
) -> Result<Output> {
    let command = Command { is_confined, ..Command::new(&run.config, &command).with_timeout(timeout) };
    let live = Live::command(&run.user, title);
    let mut ran = command.run(&run.config, &run.user, &live).await?;
    let notes = std::mem::take(&mut ran.notes);
    let (output, whole_output, ending) = ran.into_text()?;
    let mut parts = vec![output.strip_suffix('\n').unwrap_or(&output).to_owned()];
    parts.extend(
        whole_output.map(|file| format!("[This is only the end of the output. All of it is in {}]", file.display())),
    );
    let is_error = !matches!(ending, Ending::Exited(0) | Ending::InBackground(_));
    parts.extend(match ending {
        Ending::Exited(0) => parts[0].is_empty().then(|| "(no output)".into()),
        Ending::Exited(code) => Some(format!("Exit code {code}.")),
        Ending::Stopped => Some("The user stopped the command.".into()),
        Ending::Cut(words) | Ending::InBackground(words) => Some(words),
    });
    parts.extend(notes);
    parts.retain(|part| !part.is_empty());
    Ok(Output { is_error, details: is_confined.then(|| json!({ "confined": true })), ..parts.join("\n\n").into() })
}
