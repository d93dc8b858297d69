//! Secrets under a heading that names them: in Markdown, CSV, a database's output, an `INSERT` or a Kubernetes Secret.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    ASSIGNMENT, SecretMatch,
    names::{KEYWORD, Secrecy, secrecy},
    range_in,
    values::{Standing, is_secret},
};
use crate::session::json::pattern;

const SEPARATORS: [char; 4] = ['|', '│', '\t', ','];
const LONGEST_HEADING: usize = 500;

/// For each column, what its heading says.
struct Heading {
    separator: char,
    columns: Vec<Option<Secrecy>>,
}

fn cells(row: &str, separator: char) -> impl Iterator<Item = &str> {
    row.split(separator).map(|cell| cell.trim().trim_matches(['"', '\'', '`', '*']))
}

impl Heading {
    fn read(line: &str) -> Option<Self> {
        let separator = SEPARATORS.into_iter().find(|it| line.len() < LONGEST_HEADING && line.contains(*it))?;
        let is_name =
            |cell: &str| cell.len() <= 30 && cell.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c));
        if !cells(line, separator).all(is_name) || line.ends_with(',') || !KEYWORD.is_match(line) {
            return None;
        }
        let columns: Vec<_> = cells(line, separator).map(secrecy).collect();
        columns.iter().any(Option::is_some).then_some(Self { separator, columns })
    }

    fn secrets<'a>(&self, row: &'a str) -> impl Iterator<Item = &'a str> {
        let pairs = cells(row, self.separator).zip(&self.columns);
        pairs
            .filter(|(cell, column)| {
                column.is_some_and(|it| {
                    is_secret(cell, it, if cell.contains(' ') { Standing::Near } else { Standing::Literal })
                })
            })
            .map(|(cell, _)| cell)
    }
}

pub fn find(text: &str, found: &mut Vec<SecretMatch>) {
    static INSERT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\(([^()]+)\)\s*(?:VALUES|values)((?:\s*\([^()]+\),?)+)"));
    static SECRET_DATA: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"kind: Secret\r?\n(?:[ a-zA-Z][^\n]*\n)*?(?:data|stringData):\r?\n((?: +[^\n]*\n?)+)")
    });
    let mut add = |secret| found.push(SecretMatch::new(range_in(text, secret), ASSIGNMENT));
    let mut heading: Option<Heading> = None;
    for line in text.lines().filter(|line| !line.bytes().all(|byte| b"-+|: =".contains(&byte))) {
        heading = heading.filter(|it| line.split(it.separator).count() == it.columns.len());
        heading.iter().flat_map(|heading| heading.secrets(line)).for_each(&mut add);
        heading = heading.or_else(|| Heading::read(line));
    }
    for (_, [data]) in SECRET_DATA.captures_iter(text).map(|groups| groups.extract()) {
        let values = data.lines().filter_map(|line| Some(line.split_once(": ")?.1.trim().trim_matches(['"', '\''])));
        values.filter(|value| is_secret(value, Secrecy::Token, Standing::Literal)).for_each(&mut add);
    }
    for (_, [names, rows]) in INSERT.captures_iter(text).map(|groups| groups.extract()) {
        let Some(heading) = Heading::read(names) else { continue };
        rows.split(['(', ')']).flat_map(|row| heading.secrets(row)).for_each(&mut add);
    }
}
