//! Where a text came from, which says more about its values than their looks do.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    last_group,
    names::{Secrecy, is_among, secrecy},
};
use crate::session::json::pattern;

const CODE: &str = "c cc cpp cs css dart ex go h hpp java js jsx kt lua mjs cjs php pl py rb rs scala swift ts tsx vue \
    zig rust python javascript typescript ruby kotlin csharp";
const SETTINGS: &str = "cfg cnf conf config env ini json jsonc plist properties service tfvars toml vars xml yaml yml";
/// They describe settings, and hold none.
const DESCRIPTIONS: &str = "example sample template templates tpl dist pub locales locale lang i18n translations \
    package lock openapi swagger schema";
/// Their output is the files or variables that they are given.
const PRINTERS: &str = "cat bat head tail nl less more echo printf printenv base64 tr";
/// Theirs is some of it.
const FILTERS: &str = "grep rg sed awk cut sort jq yq diff show view decrypt";
/// After a program's name, these have it list its settings.
const LISTINGS: &str = "env printenv config inspect values secrets user-secrets credentials:show";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// Only a literal can be a secret.
    Code,
    /// What the user or the model says.
    #[default]
    Talk,
    /// Of a program, or a file of no known kind.
    Output,
    /// The value of a telling name is a secret, however it looks.
    Settings,
    /// All of it is one.
    Secret,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Origin {
    pub source: Source,
    /// A value with no name may be a secret, as in the output of a command that speaks of one.
    pub was_asked_for: bool,
}

impl From<Source> for Origin {
    fn from(source: Source) -> Self {
        Self { source, was_asked_for: false }
    }
}

fn is_telling(name: &str) -> bool {
    secrecy(name) > Some(Secrecy::Perhaps)
}

impl Source {
    pub fn of_file(path: &str) -> Self {
        let path = path.to_ascii_lowercase();
        let mut parts = path.rsplit(['/', '\\']);
        let (name, folder) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let (stem, extension) = name.trim_start_matches('.').rsplit_once('.').unwrap_or((name, ""));
        let is_bare = is_among("txt pem", extension) || extension.is_empty();
        let is_of_ssh = folder == ".ssh" && !is_among("config known_hosts authorized_keys", name);
        let is_named_so = is_telling(stem) && stem != "auth" && path != "/etc/passwd";
        if is_among(CODE, extension) {
            Self::Code
        } else if name.split(['.', '-']).chain(path.rsplit('/').take(3)).any(|word| is_among(DESCRIPTIONS, word)) {
            Self::Output
        } else if is_among("key p8 secret token", extension)
            || is_bare && (is_named_so || is_of_ssh || folder == "secrets")
        {
            Self::Secret
        } else if name.split('.').any(|word| is_among(SETTINGS, word)) || name.starts_with('.') && name.ends_with("rc")
        {
            Self::Settings
        } else {
            Self::Output
        }
    }

    /// Of one command of a line or a pipeline. `None` if it adds nothing to what the others print.
    fn of_words(words: &[&str]) -> Option<Self> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{?([A-Za-z_][[:word:]]*)"));
        let at = words.iter().position(|word| is_among(PRINTERS, word) || is_among(FILTERS, word));
        let (program, given) = at.map_or(("", &[][..]), |at| (words[at], &words[at + 1..]));
        let given = given.iter().filter(|word| !word.starts_with('-') && word.parse::<u32>().is_err());
        let of_word = |word: &&str| match program {
            "echo" | "printf" if VARIABLE.captures_iter(word).any(|it| is_telling(&it[1])) => Self::Secret,
            "printenv" if is_telling(word) => Self::Secret,
            "echo" | "printf" | "printenv" => Self::Output,
            _ if is_among(PRINTERS, program) => Self::of_file(word),
            _ => Self::of_file(word).min(Self::Settings),
        };
        // A filter's first word is its pattern, as a rule.
        let is_file = |word: &&&str| is_among(PRINTERS, program) || word.contains(['.', '/']);
        let printed = given.filter(is_file).map(of_word).max();
        match words.first().copied() {
            None | Some("cd") => None,
            _ if printed < Some(Self::Settings)
                && program != "echo"
                && words.iter().any(|it| is_among(LISTINGS, it)) =>
            {
                Some(Self::Settings)
            }
            _ if program.is_empty() => Some(Self::Output),
            _ => printed,
        }
    }
}

impl Origin {
    pub fn of_output(command: &str) -> Self {
        let words = |part| Vec::from_iter(str::split_whitespace(part).map(|word| word.trim_matches(['"', '\''])));
        let commands = command.lines().next().unwrap_or_default().split([';', '|', '&']);
        let sources = Vec::from_iter(commands.filter_map(|part| Source::of_words(&words(part))));
        let source = match sources.iter().copied().max().unwrap_or(Source::Output) {
            Source::Secret if sources.iter().any(|it| *it != Source::Secret) => Source::Settings,
            source => source,
        };
        let mut names = command.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        Self { source, was_asked_for: sources.contains(&Source::Secret) || names.any(|it| secrecy(it).is_some()) }
    }

    /// A text may hold several files: a diff, the hits of a search, attachments, blocks of code.
    pub fn sections(self, text: &str) -> Vec<(Range<usize>, Self)> {
        static HEADING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"^(?:diff --git .* (\S+)|\+\+\+ (\S+)|==> (.+) <==|<(?:file name|attachment of)="([^":, ]+)|```+ ?([[:word:]]+))"#,
            )
        });
        static HIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^\s:=]*?\.[[:word:].]+)(?::|-[0-9]+-)"));
        let (mut sections, mut file, mut start) = (Vec::<(Range<usize>, Self)>::new(), self, 0);
        for line in text.split_inclusive('\n').filter(|_| self.source != Source::Secret) {
            let named = |pattern: &Regex| pattern.captures(line).map(|groups| last_group(&groups));
            let of_file = |path: &str| Self::from(Source::of_file(path).min(Source::Settings));
            if let Some(name) = named(&HEADING).filter(|_| self.source != Source::Code || !line.starts_with('`')) {
                file = if line.starts_with('`') { of_file(&format!("_.{name}")) } else { of_file(name) };
            } else if ["```", "</file>", "</attachment>"].iter().any(|end| line.starts_with(end)) {
                file = self;
            }
            let hit = named(&HIT).map(of_file).filter(|hit| file == self && hit.source != Source::Output);
            let (origin, end) = (hit.unwrap_or(file), start + line.len());
            match sections.last_mut().filter(|last| last.1 == origin) {
                Some(last) => last.0.end = end,
                None => sections.push((start..end, origin)),
            }
            start = end;
        }
        if sections.is_empty() { vec![(0..text.len(), self)] } else { sections }
    }
}
