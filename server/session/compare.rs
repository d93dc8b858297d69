//! Two branches side by side, from where they part.

use macro_rules_attribute::apply;

use super::{EntryId, Flavor, Ix, Kind, Session, rows::View, shape::Shape, time};
use crate::{
    error::Result,
    text::{counted, dollars, one_line, printable, short_count},
};

#[apply(wire)]
pub struct Comparison {
    /// The last entry that both share.
    pub ancestor_id: Option<EntryId>,
    pub left: Side,
    pub right: Side,
}

#[apply(wire)]
pub struct Side {
    pub entry_id: EntryId,
    pub title: String,
    pub prompts: Vec<String>,
    pub last_answer: Option<String>,
    pub changed_files: Vec<String>,
    pub tokens: u64,
    pub cost: f64,
    /// All of the above under the same headings on both sides, for a diff view.
    pub markdown: String,
}

/// The end of a branch, named for what was said since it last parted from another.
#[apply(wire)]
pub struct Branch {
    pub entry_id: EntryId,
    pub text: String,
    pub detail: String,
    /// The position is on it.
    pub current: bool,
}

impl Session {
    /// The one with the position first, then the newest.
    pub fn branches(&self, except: Option<Ix>) -> Vec<Branch> {
        let shape = Shape::new(self, &View::default());
        let position = self.position.and_then(|ix| shape.nearest(ix));
        let branch = |end: Ix| {
            let only_child =
                |&ix: &Ix| shape.parent(ix).filter(|&parent| shape.children(Some(parent)).nth(1).is_none());
            let own: Vec<Ix> = std::iter::successors(Some(end), only_child).collect();
            let label = own.iter().find_map(|ix| self.labels.get(ix)).map(|label| format!("[{}] ", label.text));
            let first = own.iter().copied().rfind(|&ix| self[ix].kind == Kind::User).unwrap_or(end);
            Branch {
                entry_id: self[end].id.clone(),
                text: one_line(label.unwrap_or_default().chars().chain(self.preview(first).chars()), 160),
                detail: format!("{} · {}", counted(own.len(), "entry", "entries"), time::age(self[end].time)),
                current: position.is_some_and(|position| own.contains(&position)),
            }
        };
        let except = except.and_then(|ix| shape.nearest(ix));
        let is_end = |&ix: &Ix| shape.nearest(ix) == Some(ix) && shape.descendants(ix) == 0 && Some(ix) != except;
        let mut branches: Vec<Branch> = self.all().rev().filter(is_end).map(branch).collect();
        branches.sort_by_key(|branch| !branch.current);
        branches
    }

    /// `files_of` gives the files that some entries changed.
    pub fn compare(&self, left: Ix, right: Ix, files_of: &dyn Fn(&[Ix]) -> Vec<String>) -> Result<Comparison> {
        let ancestor = self.anchor(self.common_ancestor(Some(left), Some(right)));
        let shared = self.ancestry(ancestor).find(|&ix| self[ix].kind.is_conversation());
        let parting = &shared.map_or("The start of the conversation.".into(), |ix| self.preview(ix));
        Ok(Comparison {
            ancestor_id: self.id(ancestor),
            left: self.side(left, right, parting, files_of)?,
            right: self.side(right, left, parting, files_of)?,
        })
    }

    fn side(&self, leaf: Ix, other: Ix, parting: &str, files_of: &dyn Fn(&[Ix]) -> Vec<String>) -> Result<Side> {
        let own = self.only_on(Some(leaf), Some(other));
        let of_kind = |kind: Kind| own.iter().copied().filter(move |&ix| self[ix].kind == kind);
        let prompts = of_kind(Kind::User).map(|ix| self.text(ix)).collect::<Result<Vec<_>>>()?;
        let answer = of_kind(Kind::Assistant).rfind(|&ix| self[ix].flavor == Flavor::Plain);
        let last_answer = answer.map(|ix| self.text(ix)).transpose()?;
        let changed_files = files_of(&own);
        let tokens = own.iter().map(|&ix| u64::from(self[ix].tokens)).sum();
        let cost = own.iter().fold(0.0, |sum, &ix| sum + self[ix].cost);
        let label = own.iter().rev().find_map(|ix| self.labels.get(ix)).map(|label| label.text.as_str());
        let first = of_kind(Kind::User).zip(&prompts).next().map(|(ix, text)| self[ix].attempt_mark() + text);
        let title = one_line(label.or(first.as_deref()).unwrap_or(&self.preview(leaf)).chars(), 40);

        let list = |items: &[String]| match items {
            [] => "None.".to_owned(),
            _ => items.iter().map(|item| format!("- {}", item.replace('\n', "\n  "))).collect::<Vec<_>>().join("\n"),
        };
        let markdown = printable(&format!(
            "# {title}\n\n## Parts after\n\n{parting}\n\n## Spent\n\n{} tokens, {}\n\n## Files changed\n\n{}\n\n\
             ## Prompts\n\n{}\n\n## Last answer\n\n{}\n",
            short_count(tokens),
            dollars(cost),
            list(&changed_files),
            list(&prompts),
            last_answer.as_deref().unwrap_or("None."),
        ));
        Ok(Side { entry_id: self[leaf].id.clone(), title, prompts, last_answer, changed_files, tokens, cost, markdown })
    }
}
