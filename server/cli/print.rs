//! `pitree -p`: one turn from the shell.

use std::{ffi::OsString, path::Path};

use clap::CommandFactory;
use serde_json::json;

use super::{Arguments, Done, Shell, terminal};
use crate::{
    api::*,
    error::{Error, ErrorKind, Result},
    session::message::StopReason,
    text::printable,
    workspace::Request,
};

/// In Pi, `-p` is a switch, and the prompt and its `@files` stand anywhere among the flags. To clap each of those
/// words must be a value of `-p`, or it would be taken for a command.
pub fn with_prompt_gathered(given: Vec<OsString>) -> Vec<OsString> {
    let grammar = Arguments::command();
    let takes_value = |flag: &str| {
        let is_named = |argument: &&clap::Arg| match flag.strip_prefix("--") {
            Some(long) => argument.get_long() == Some(long),
            None => argument.get_short() == flag.chars().last(),
        };
        grammar.get_arguments().find(is_named).is_some_and(|argument| argument.get_action().takes_values())
    };
    let (mut flags, mut words, mut is_printing) = (Vec::from_iter(given.first().cloned()), Vec::new(), false);
    let mut rest = given.iter().skip(1);
    while let Some(next) = rest.next() {
        match &*next.to_string_lossy() {
            "-p" | "--print" => is_printing = true,
            "--" => words.extend(rest.by_ref()),
            flag if is_flag(flag) => {
                flags.push(next.clone());
                flags.extend(takes_value(flag).then(|| rest.next().cloned()).flatten());
            }
            word if is_printing || word.starts_with('@') => words.push(next),
            _ => return given,
        }
    }
    if !is_printing {
        return given;
    }
    // The prompt may be piped in.
    let none = OsString::new();
    words.extend(words.is_empty().then_some(&none));
    flags.extend(words.into_iter().flat_map(|word| ["-p".into(), word.clone()]));
    flags
}

/// A prompt may start with a hyphen too, as a list does.
fn is_flag(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    name.starts_with('-') && is_plain && name.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
}

impl Shell {
    pub(super) async fn print(&self, words: Vec<String>, steers: bool) -> Result<Done> {
        let attachments = words.iter().filter_map(|word| self.file_in(word)).map(attachment).collect::<Result<_>>()?;
        let (files, said): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| self.file_in(word).is_some());
        let piped = self.request.cancel.run_until_cancelled(terminal::piped()).await.ok_or_else(Error::cancelled)??;
        let text = [piped.trim_end(), &said.join(" ")].join("\n\n").trim_matches('\n').to_owned();
        let text = if text.is_empty() { files.join(" ") } else { text };
        let Info { session, id, path, .. } = self.session().await?;
        let params = PromptParams {
            session: session.clone(),
            text,
            leaf_id: None,
            attachments: Some(attachments),
            draft_id: None,
        };
        let answered =
            self.request().prompt_with_comments(SubmitParams { prompt: params, steer: Some(steers) }).await?;
        let reader = Request { cancel: Default::default(), ..self.request() };
        let reply = reader.clone().last_reply(session.clone(), answered.leaf_id.clone()).await?;
        let mut text = printable(&reply);
        text.extend((!text.is_empty()).then_some('\n'));
        let mut result = json!(answered);
        if self.json {
            let (cost, changed) = cost_and_changes(reader, session, &answered).await?;
            let path = path.filter(|path| Path::new(path).exists());
            let more = json!({ "text": reply.trim_end(), "id": id, "cost": cost });
            crate::lenient::merge(&mut result, &more);
            path.into_iter().for_each(|path| result["path"] = path.into());
            // The turn has run, so this must not fail the command: a script might repeat it.
            match changed {
                Ok(files) => result["changedFiles"] = files.into(),
                Err(error) => result["changedFilesError"] = error.message.into(),
            }
        }
        let failure = match answered.stop_reason {
            StopReason::Error => Some(answered.error_message.unwrap_or_else(|| "The turn failed.".into())),
            StopReason::Aborted => Some("The turn was stopped.".into()),
            _ => answered.error_message,
        };
        Ok(Done { failure, ..Done::text(self.show(&result, |_| text)) })
    }

    /// The file that `@FILE` names. A sentence that starts with `@` names none.
    fn file_in(&self, word: &str) -> Option<String> {
        let path = self.absolute(word.strip_prefix('@').filter(|name| !name.is_empty())?.into());
        (!word.contains(char::is_whitespace) || Path::new(&path).exists()).then_some(path)
    }
}

fn attachment(path: String) -> Result<Attachment> {
    let missing = || ErrorKind::NotFound.because(format!("There is no file {path} to attach."));
    let uri = url::Url::from_file_path(&path).ok().filter(|_| Path::new(&path).is_file()).ok_or_else(missing)?;
    Ok(Attachment { uri: uri.into(), range: None, diagnostics: None })
}

async fn cost_and_changes(reader: Request, session: String, answered: &Answered) -> Result<(f64, Result<Vec<String>>)> {
    let Some(entry_id) = answered.prompt_id.as_ref().and(answered.leaf_id.clone()) else {
        return Ok((0.0, Ok(Vec::new())));
    };
    let cost = reader.clone().turn_cost(session.clone(), entry_id.clone()).await?;
    let changes = reader.changes(ChangesParams { session, entry_id, base_id: None }).await;
    Ok((cost, changes.map(|changes| changes.files.into_iter().map(|file| file.path).collect())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prompt_may_stand_anywhere_after_its_switch() {
        let gathered = |line: &str| {
            let words = with_prompt_gathered(format!("pitree|{line}").split('|').map(OsString::from).collect());
            words[1..].join("|".as_ref()).into_string().unwrap()
        };
        assert_eq!(gathered("-p|--json|--tools|-bash|@a.py|list"), "--json|--tools|-bash|-p|@a.py|-p|list");
        assert_eq!(gathered("@a.py|-n|-p|--print|- an item|-c"), "-n|-p|-c|-p|@a.py|-p|- an item");
        assert_eq!(gathered("-p|--model=m|--|--json"), "--model=m|-p|--json");
        for untouched in ["tree|-p|x", "-cp|x", "--session|-p|list", "search|--|-p"] {
            assert_eq!(gathered(untouched), untouched);
        }
    }
}
