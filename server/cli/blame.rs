//! `pitree blame`: a file's lines under the prompts that wrote them.

use std::{ops::RangeInclusive, path::Path};

use super::{Shell, draw};
use crate::{
    api::*,
    error::{ErrorKind, Result},
    text::{counted, without_bom},
    workspace::read_for_blame,
};

/// `A,B`, `A,` or `A`, from 1.
pub fn parse_lines(given: &str) -> std::result::Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = given.split_once(',').unwrap_or((given, given));
    match (first.parse(), if last.is_empty() { Ok(usize::MAX) } else { last.parse() }) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give the first and the last line, counted from 1, as in 10,20"),
    }
}

impl Shell {
    pub(super) async fn blame(
        &self,
        file: String,
        lines: Option<RangeInclusive<usize>>,
        repository: bool,
    ) -> Result<String> {
        let path = self.absolute(file);
        let text = read_for_blame(Path::new(&path))?;
        let count = text.lines().count();
        if lines.as_ref().is_some_and(|lines| *lines.start() > count) {
            return Err(
                ErrorKind::InvalidParams.because(format!("{path} has only {}.", counted(count, "line", "lines")))
            );
        }
        let wanted = lines.map_or(0..count, |lines| lines.start() - 1..count.min(*lines.end()));
        let uri = url::Url::from_file_path(&path).map(String::from).unwrap_or(path);
        let mut blame =
            self.request().blame(BlameParams { uri, text: Some(text.clone()), repository: Some(repository) }).await?;
        blame.ranges.retain_mut(|range| {
            (range.start, range.end) = (range.start.max(wanted.start), range.end.min(wanted.end));
            range.start < range.end
        });
        let numbered = without_bom(&text).lines().enumerate().filter(|(number, _)| wanted.contains(number));
        Ok(self.show(&blame, |blame| draw::blame(blame, numbered)))
    }
}
