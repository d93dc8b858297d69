//! What a typed text means: a prompt, a shell line or a command, with the files that it mentions, and how it could go
//! on. It knows no session and runs nothing.

pub mod commands;
pub mod expansion;
pub mod file_index;
pub mod mentions;
pub mod ranking;

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Prompt,
    Shell {
        command: &'a str,
        excluded: bool,
    },
    /// It is a prompt after all if no command has that name.
    Command {
        name: &'a str,
        argument: Option<&'a str>,
    },
}

impl<'a> Line<'a> {
    pub fn of(text: &'a str) -> Self {
        let text = text.trim();
        if let Some(rest) = text.strip_prefix('!') {
            let without_second = rest.strip_prefix('!');
            return Self::Shell { command: without_second.unwrap_or(rest).trim(), excluded: without_second.is_some() };
        }
        let Some(rest) = text.strip_prefix('/') else { return Self::Prompt };
        let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if name.contains(['/', '*']) || (name.is_empty() && !argument.is_empty()) {
            return Self::Prompt;
        }
        Self::Command { name, argument: Some(argument.trim()).filter(|argument| !argument.is_empty()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_comments_are_prompts() {
        for text in ["/usr/bin/env is missing", "// why?", "/* why? */", "/ is full", "a /b", "wow!"] {
            assert_eq!(Line::of(text), Line::Prompt, "{text}");
        }
        assert_eq!(Line::of(" !! ls\n"), Line::Shell { command: "ls", excluded: true });
        assert_eq!(Line::of("/model\n a/b "), Line::Command { name: "model", argument: Some("a/b") });
    }
}
