//! Our system prompt, in the named sections that Pi records, so that either program can patch the other's.

use indexmap::IndexMap;

use super::tools;
use crate::{
    config::Config,
    session::{message::estimate_tokens, system::System},
};

const PREAMBLE: &str = "You are a coding agent at work in the user's project, and the user follows along in their editor. \
Find things out with your tools rather than guess, make the changes that are asked for, and check them where you can.";

const RULES: &str = "\
- Read a file before you change it. Use edit for changes, and write for new files or full rewrites.
- read and edit see what is in the editor, saved or not. Shell commands see the disk.
- An attachment shows where the user is in a file. \"This\" and \"here\" mean that place.
- Keep answers short, and name the files that you mean.";

/// Why each file that cannot be used is not, goes into `left_out`.
pub fn sections(config: &Config, left_out: &mut Vec<String>) -> IndexMap<String, String> {
    let own_prompt = config.prompt_file("SYSTEM.md", left_out);
    let instructions = config.instruction_files(left_out).into_iter();
    let instructions =
        instructions.map(|(path, text)| format!("Follow these instructions from {}:\n\n{text}", path.display()));
    let skills = config.skills(left_out).into_iter().filter(|it| it.is_for_model);
    let skills = skills.map(|it| format!("- {} ({}): {}", it.name, it.path.display(), it.description));
    let skills = skills.reduce(|list, next| list + "\n" + &next).map(|list| {
        format!("When a task fits one of these skills, read its file first. Paths in it start at its folder.\n{list}")
    });
    let tagged = [
        ("rules", own_prompt.is_none().then(|| RULES.to_owned())),
        ("addendum", config.prompt_file("APPEND_SYSTEM.md", left_out)),
        ("project_context", instructions.reduce(|all, next| all + "\n\n" + &next)),
        ("skills", skills),
        ("cwd", Some(config.work_folder.to_string_lossy().into_owned())),
    ];
    let tagged = tagged
        .into_iter()
        .filter_map(|(name, text)| Some((name.to_owned(), format!("<{name}>\n{}\n</{name}>", text?))));
    [("preamble".to_owned(), own_prompt.unwrap_or_else(|| PREAMBLE.into()))].into_iter().chain(tagged).collect()
}

/// The size of the prompt and tools: the recorded ones, or ours if the session has none yet.
pub fn system_tokens(recorded: &System, config: &Config) -> u64 {
    let message = recorded
        .checkpoint()
        .or_else(|| recorded.patch(&sections(config, &mut Vec::new()), &tools::declarations(config)));
    message.as_ref().map_or(0, estimate_tokens)
}
