//! What a prompt's text points at. All that is attached is named in the text, so it goes wherever the draft goes, and
//! deleting the words removes it.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use crate::{config::Config, session::json::pattern};

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

pub struct Mention {
    /// Where it stands in the text.
    pub range: Range<usize>,
    pub label: String,
    pub target: Target,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Target {
    /// What was added from the editor, by its id.
    Stored(String),
    /// With its first and last line, from 0.
    File(PathBuf, Option<(usize, usize)>),
    Image(PathBuf),
}

/// The words that stand for something stored.
pub fn mark(label: &str, id: &str) -> String {
    format!("@[{} #{id}]", label.replace(['\n', '@'], " "))
}

/// The words that mention a path.
pub fn of_path(path: &str) -> String {
    if path.starts_with('[') || path.contains(char::is_whitespace) {
        format!("@\"{path}\"")
    } else {
        format!("@{path}")
    }
}

/// The mention that is being typed at the end of `text`, and the part of a path in it.
pub fn unfinished(text: &str) -> Option<(&str, &str)> {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s(])(@(?:"([^"]*)|([^\s"\[]\S*|)))$"#));
    let (_, [typed, path]) = END.captures(text.rsplit('\n').next()?)?.extract();
    Some((typed, path))
}

/// Marks, `@path` of a file that exists, and the absolute path of an image as a terminal pastes it.
pub fn find(text: &str, config: &Config) -> Vec<Mention> {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?<mark>@\[(?<label>[^\n@]*?) #(?<id>[0-9a-f]{10})\])",
            r#"|(?:^|[\s(]|[^[:ascii:]])(?:@(?<named>"[^"\n]+"\S*|[^\s\[][^\s，。、；：！？）」』】]*)"#,
            r#"|(?<dropped>'~?/[^'\n]+'|"~?/[^"\n]+"|(?:file://|~)?/(?:\\.|\S)+))"#,
        ))
    });
    let mention = |found: Captures| {
        if let Some(mark) = found.name("mark") {
            let target = Target::Stored(found["id"].to_owned());
            return Some(Mention { range: mark.range(), label: found["label"].to_owned(), target });
        }
        let (words, start) = match found.name("named") {
            Some(named) => (named, named.start() - 1),
            None => found.name("dropped").map(|dropped| (dropped, dropped.start()))?,
        };
        let read = if start < words.start() { named_file } else { dropped_image };
        let without_punctuation = words.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
        // In some scripts, the next word follows with no space.
        let before_words = without_punctuation.trim_end_matches(|c: char| !c.is_ascii());
        [words.as_str(), without_punctuation, before_words].into_iter().find_map(|spelled| {
            let (label, target) = read(spelled, config)?;
            Some(Mention { range: start..words.start() + spelled.len(), label, target })
        })
    };
    MENTION.captures_iter(text).filter_map(mention).collect()
}

/// The text for the model, in which a mark is only its label.
pub fn without_ids(text: &str, mentions: &[Mention]) -> String {
    let (mut plain, mut copied_to) = (String::new(), 0);
    for mention in mentions.iter().filter(|mention| matches!(mention.target, Target::Stored(_))) {
        plain += &format!("{}[{}]", &text[copied_to..mention.range.start], mention.label);
        copied_to = mention.range.end;
    }
    plain + &text[copied_to..]
}

fn named_file(spelled: &str, config: &Config) -> Option<(String, Target)> {
    let line = |digits: &str| digits.parse::<usize>().ok()?.checked_sub(1);
    let with_lines = spelled.rsplit_once(':').and_then(|(name, lines)| {
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        let (first, last) = (line(first)?, line(last)?);
        Some((name, Some((first.min(last), first.max(last)))))
    });
    let (name, lines) = with_lines.unwrap_or((spelled, None));
    let path = Some(config.env.path(name.trim_matches('"'), &config.work_folder)).filter(|path| path.is_file())?;
    Some((spelled.replace('"', ""), if is_image(&path) { Target::Image(path) } else { Target::File(path, lines) }))
}

fn dropped_image(spelled: &str, config: &Config) -> Option<(String, Target)> {
    let path = match spelled.starts_with("file:") {
        true => url::Url::parse(spelled).ok()?.to_file_path().ok()?,
        false => config.env.path(&spelled.trim_matches(['\'', '"']).replace('\\', ""), &config.work_folder),
    };
    let label = path.file_name()?.to_string_lossy().into_owned();
    (is_image(&path) && path.is_file()).then_some((label, Target::Image(path)))
}

fn is_image(path: &Path) -> bool {
    path.extension().is_some_and(|given| IMAGE_EXTENSIONS.iter().any(|known| given.eq_ignore_ascii_case(known)))
}
