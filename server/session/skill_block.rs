//! A prompt that `/skill:name` was expanded to, in the form that Pi's terminal folds.

use std::fmt;

pub struct SkillBlock<'a> {
    pub name: &'a str,
    pub location: &'a str,
    pub body: &'a str,
    /// What was typed after the command.
    pub request: &'a str,
}

impl<'a> SkillBlock<'a> {
    pub const START: &'static str = "<skill name=\"";

    pub fn parse(prompt: &'a str) -> Option<Self> {
        let (name, rest) = prompt.strip_prefix(Self::START)?.split_once("\" location=\"")?;
        let (location, rest) = rest.split_once("\">\n")?;
        let (body, request) = rest.split_once("\n</skill>")?;
        Some(Self { name, location, body, request: request.trim() })
    }

    pub fn as_typed(&self) -> String {
        format!("/skill:{} {}", self.name, self.request).trim_end().to_owned()
    }
}

impl fmt::Display for SkillBlock<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, location, body, request } = self;
        write!(f, "<skill name=\"{name}\" location=\"{location}\">\n{body}\n</skill>")?;
        if request.is_empty() { Ok(()) } else { write!(f, "\n\n{request}") }
    }
}
