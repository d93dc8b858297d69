//! What an attempt may do without a question, and what it may not do at all.

use std::path::{Path, PathBuf};

use super::{Permit, Refusal, Subject};
use crate::{agent::sandbox::without_outside_mark, config::Config, session::json::Fields};

/// `None` if it is asked about as usual.
pub fn judge_command(config: &Config, subject: &Subject) -> Option<Result<Permit, Refusal>> {
    let (copy, line) = (config.copy.as_ref()?, subject.arguments.text("command"));
    if copy.view.is_some() {
        let refusal = "Not run: in this turn no command can leave the sandbox. Do what you can, and say what is left.";
        let verdict = without_outside_mark(line).map_or(Ok(Permit::Confined), |_| Err(Refusal(refusal.into())));
        return subject.can_be_confined.then_some(verdict);
    }
    let line = line.replace(&*copy.folder.to_string_lossy(), "");
    let from_home = |folder: &Path| Some(folder.strip_prefix(config.env.home()).ok()?.display().to_string());
    let spellings = [&copy.original, &config.project].into_iter().flat_map(|folder| {
        let short = from_home(folder)
            .into_iter()
            .flat_map(|rest| ["~", "$HOME", "${HOME}"].map(|home| format!("{home}/{rest}")));
        short.chain([folder.display().to_string()])
    });
    let is_of_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let is_named = |spelling: String| {
        let stands_alone =
            |(at, _)| !line[..at].ends_with(is_of_name) && !line[at + spelling.len()..].starts_with(is_of_name);
        line.match_indices(&spelling).any(stands_alone)
    };
    let refusal = "Not run: this turn works on a private copy of the project, and the command names the user's own folder. \
        Use paths relative to the working directory.";
    spellings.into_iter().any(is_named).then(|| Err(Refusal(refusal.into())))
}

/// `None` if it is asked about as usual. What other programs run is asked about when the attempt is taken.
pub fn judge_write(config: &Config, spelled: &Path) -> Option<Result<PathBuf, Refusal>> {
    let copy = config.copy.as_ref().filter(|copy| copy.view.is_some())?;
    let file = copy.resolve(spelled);
    let is_allowed = copy.inside(&file).is_some_and(|inside| inside.iter().all(|name| name != ".git"));
    let refusal =
        || Refusal("Not written: in this turn only the project's own files can be changed, and none in .git.".into());
    Some(is_allowed.then_some(file).ok_or_else(refusal))
}
