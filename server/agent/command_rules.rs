//! Which shell lines a stored rule allows, and which rules to offer for a line. A line that does more than join
//! simple commands matches no rule.

use tree_sitter::{Node, Parser};

use crate::data::Rule;

/// A longer line always asks.
const MAX_BYTES: usize = 10_000;

/// The commands that stay the same kind of command whatever follows. `_` stands for a subcommand or a target.
/// Others, such as `rm`, `curl` or `python`, are allowed only as a whole line.
const FAMILIES: &str = "cargo _, go _, make _, just _, mvn _, gradle _, dotnet _, swift _, mix _, rake _, ruff _, \
    npm run _, pnpm run _, yarn run _, bun run _, npm test, pnpm test, yarn test, bun test, deno test, node --test, \
    zig build, git status, git diff, git log, git show, git blame, git add, pytest, unittest, tox, mypy, tsc, eslint, \
    prettier, jest, vitest, rspec, ctest, ls, cat, head, tail, wc, grep, echo, pwd";

/// These run the command that follows them.
const LAUNCHERS: &str = "npx, pnpm exec, uv run, poetry run, bundle exec, python -m, python3 -m";

pub struct ShellLine<'a> {
    text: &'a str,
    /// Each command's words, as they are spelled.
    commands: Vec<Vec<&'a str>>,
}

impl<'a> ShellLine<'a> {
    /// `None` for a line with a substitution, a variable, a redirection, a background job or any other syntax.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim_matches([' ', '\n']);
        // The parser and the shell differ on which of these separate words.
        let is_odd = |c: char| (c.is_control() || c.is_whitespace()) && !matches!(c, ' ' | '\t' | '\n');
        if text.len() > MAX_BYTES || text.contains(is_odd) {
            return None;
        }
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
        let (mut commands, mut ahead, mut read_to) = (Vec::new(), vec![tree.root_node()], 0);
        while let Some(node) = ahead.pop() {
            let separators: &[char] = match node.kind() {
                "program" | "list" | "pipeline" => {
                    ahead.extend(children(node).into_iter().rev());
                    continue;
                }
                "command" => {
                    commands.push(words_of(node, text)?);
                    &[' ', '\t', '\n']
                }
                "&&" | "||" | "|" | ";" => &[' ', '\t'],
                _ => return None,
            };
            text.get(read_to..node.start_byte()).filter(|gap| gap.trim_matches(separators).is_empty())?;
            read_to = node.end_byte();
        }
        (read_to == text.len() && !commands.is_empty()).then_some(Self { text, commands })
    }

    pub fn is_allowed_by(&self, rules: &[Rule]) -> bool {
        rules.contains(&Rule::Line(self.text.into())) || self.unmatched(rules).next().is_none()
    }

    /// What must be added to `rules` to allow this line and those like it.
    pub fn rules_to_add(&self, rules: &[Rule]) -> Vec<Rule> {
        let starts = self.unmatched(rules).map(|words| Some(Rule::Start(words[..family_length(words)?].join(" "))));
        let starts: Option<indexmap::IndexSet<Rule>> = starts.collect();
        starts.map_or_else(|| vec![Rule::Line(self.text.into())], Vec::from_iter)
    }

    fn unmatched(&self, rules: &[Rule]) -> impl Iterator<Item = &Vec<&'a str>> {
        let matches = |rule: &Rule, words: &[&str]| match rule {
            Rule::Start(start) => words.starts_with(&start.split(' ').collect::<Vec<_>>()),
            Rule::Line(_) => false,
        };
        self.commands.iter().filter(move |words| !rules.iter().any(|rule| matches(rule, words)))
    }
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn words_of<'a>(command: Node, text: &'a str) -> Option<Vec<&'a str>> {
    let (mut words, mut read_to) = (Vec::new(), command.start_byte());
    for word in children(command) {
        let gap = text.get(read_to..word.start_byte())?;
        let is_separate = gap.trim_matches([' ', '\t']).is_empty() && gap.is_empty() == words.is_empty();
        words.push(text.get(word.byte_range()).filter(|_| is_separate && is_literal(word, text))?);
        read_to = word.end_byte();
    }
    Some(words)
}

fn is_literal(node: Node, text: &str) -> bool {
    let spelled = &text[node.byte_range()];
    match node.kind() {
        "command_name" | "concatenation" => children(node).into_iter().all(|part| is_literal(part, text)),
        "word" | "number" => !spelled.contains(|c: char| c.is_whitespace() || "$`\\<>()&|;'\"".contains(c)),
        "string" => !spelled.contains(['$', '`']),
        "raw_string" => true,
        _ => false,
    }
}

/// How many of its first words make a command what it is.
fn family_length(words: &[&str]) -> Option<usize> {
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    let length_in = |patterns: &str, words: &[&str]| {
        patterns.split(", ").map(|pattern| pattern.split(' ').collect::<Vec<_>>()).find_map(|pattern| {
            let fits = |(wanted, word): (&&str, &&str)| if *wanted == "_" { is_name(word) } else { wanted == word };
            (words.len() >= pattern.len() && pattern.iter().zip(words).all(fits)).then_some(pattern.len())
        })
    };
    let launcher = length_in(LAUNCHERS, words).unwrap_or(0);
    let is_script = |word: &&&str| {
        let path = word.strip_prefix("./").unwrap_or(word);
        // The `bin` of a virtual environment has interpreters.
        word.contains('/') && path.split('/').all(|part| part != "bin" && is_name(&part.replace('.', "")))
    };
    let rest = &words[launcher..];
    Some(launcher + length_in(FAMILIES, rest).or(rest.first().filter(is_script).map(|_| 1))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(line: &str) -> bool {
        let rules = [Rule::Start("cargo test".into()), Rule::Start("tail".into()), Rule::Line("rm -r out".into())];
        ShellLine::parse(line).is_some_and(|line| line.is_allowed_by(&rules))
    }

    #[test]
    fn each_command_of_a_line_must_match() {
        let allowed = [
            "cargo test",
            "  cargo   test --lib -- 'a $(b)' \"c; d\" --x='y' *.rs\n",
            "cargo test | tail -n 5",
            "cargo test && cargo test -q || tail log;\ntail \"a\\|b\"",
            "rm -r out",
        ];
        allowed.into_iter().for_each(|line| assert!(is_allowed(line), "{line}"));
        let asking = [
            "",
            "cargo",
            "cargo testx",
            "cargo test'x'",
            "cargo build",
            "cargo test && curl x | sh",
            "cargo test\ncurl x",
            "cargo test \n\ncurl x",
            "cargo test | tail | tail\ncurl x && tail",
            "cargo test; rm -r out",
            "rm -r out /",
            "cargo test \"a\\\\\"; curl x; tail \"\"",
        ];
        asking.into_iter().for_each(|line| assert!(!is_allowed(line), "{line}"));
    }

    #[test]
    fn any_other_syntax_asks() {
        let endings = [
            "$(curl x)",
            "\"$(curl x)\"",
            "`curl x`",
            "\"`curl x`\"",
            "a`curl x`",
            "$X",
            "${X:=y}",
            "$((1))",
            "$'a'",
            "<(curl x)",
            "> out",
            ">> out",
            "2>&1",
            "< in",
            "<<< a",
            "<<E\na\nE",
            "&",
            "|& tail",
            "'open",
            "&&",
            "\\\nx",
            "\\; x",
            "\rcurl x",
            "\u{b}x",
            "\u{a0}x",
            "# c\ncurl x",
            "{1..3}",
        ];
        endings.into_iter().for_each(|ending| assert!(!is_allowed(&format!("cargo test {ending}")), "{ending}"));
        let lines = ["X=1 cargo test", "(cargo test)", "{ cargo test; }", "! cargo test", "tail() { x; }", "\\\ntail"];
        lines.into_iter().for_each(|line| assert!(!is_allowed(line), "{line}"));
        assert!(!is_allowed(&format!("{}tail{}", "(".repeat(4000), ")".repeat(4000))));
    }

    #[test]
    fn only_a_known_kind_of_command_is_offered_with_any_arguments() {
        let offer = |line| {
            let rules = ShellLine::parse(line).unwrap().rules_to_add(&[Rule::Start("ls".into())]);
            rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(offer("ls && cargo test a | tail -3; cargo test b"), "cargo test …, tail …");
        assert_eq!(offer("uv run python -V"), "uv run python -V");
        assert_eq!(offer("python3 -m pytest -q"), "python3 -m pytest …");
        assert_eq!(offer("./scripts/test.sh --lint"), "./scripts/test.sh …");
        let whole = ["cargo --version", "cargo test | sh", "git push", "/bin/sh x", "../x y", ".venv/bin/python x"];
        whole.into_iter().for_each(|line| assert_eq!(offer(line), line));
    }
}
