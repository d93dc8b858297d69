//! The prompt that a template or a skill stands for, by Pi's rules.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::{
    config::{
        commands::{Source, UserCommand},
        markdown_file::MarkdownFile,
    },
    error::Result,
    session::{json::pattern, skill_block::SkillBlock},
};

/// `None` for an extension's command.
pub fn expand(command: &UserCommand, argument: &str) -> Result<Option<String>> {
    Ok(match &command.source {
        Source::Template(path) => Some(fill(&MarkdownFile::read(path)?.body, &split_arguments(argument))),
        Source::Skill(path) => {
            let folder = path.parent().unwrap_or(path).display();
            let body = format!("Paths in this skill start at {folder}.\n\n{}", MarkdownFile::read(path)?.body.trim());
            let name = command.name.trim_start_matches("skill:");
            Some(SkillBlock { name, location: &path.to_string_lossy(), body: &body, request: argument }.to_string())
        }
        Source::Extension => None,
    })
}

/// A quote counts only at the start of a word, and only if it is closed.
fn split_arguments(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:"(?<double>(?:\\*[^"\\]|\\+")*)"|'(?<single>(?:\\*[^'\\]|\\+')*)')(?<rest>\S*)|\S+"#)
    });
    let word = |found: Captures| match (found.name("double"), found.name("single")) {
        (Some(quoted), _) => quoted.as_str().replace("\\\"", "\"") + &found["rest"],
        (_, Some(quoted)) => quoted.as_str().replace("\\'", "'") + &found["rest"],
        _ => found[0].to_owned(),
    };
    WORD.captures_iter(text).map(word).collect()
}

fn fill(template: &str, arguments: &[String]) -> String {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\$(?<plain>[0-9]+|@|ARGUMENTS)",
            r"|\$\{(?<optional>[0-9]+|@|ARGUMENTS):-(?<default>[^}]*)\}",
            r"|\$\{@:(?<from>[0-9]+)(?::(?<count>[0-9]+))?\}",
        ))
    });
    let number = |digits: &str| digits.parse().unwrap_or(usize::MAX);
    let value = |name: &str| match name {
        "@" | "ARGUMENTS" => arguments.join(" "),
        digits => number(digits).checked_sub(1).and_then(|at| arguments.get(at)).cloned().unwrap_or_default(),
    };
    let filling = |place: &Captures| {
        let part = |name| place.name(name).map(|part| part.as_str());
        if let Some(from) = part("from") {
            let rest = arguments.iter().skip(number(from).saturating_sub(1));
            return rest.take(part("count").map_or(usize::MAX, number)).cloned().collect::<Vec<_>>().join(" ");
        }
        let given = part("plain").or(part("optional")).map(value).filter(|given| !given.is_empty());
        given.or(part("default").map(str::to_owned)).unwrap_or_default()
    };
    PLACE.replace_all(template, filling).into_owned()
}
