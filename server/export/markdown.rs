//! The active branch as Markdown, in which HTML from the conversation stays text and no image loads.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{
    error::Result,
    session::{
        Session,
        transcript::{Passage, fence, inline_code},
    },
};

/// Escaping HTML can bring other HTML to light, as by ending a block. After this many rounds, every `<` and `![` is escaped.
const ROUNDS: usize = 4;

pub fn render(session: &Session) -> Result<String> {
    let entries = session.conversation(session.position);
    let title = session
        .title()
        .chars()
        .flat_map(|c| "\\`*_[~&".contains(c).then_some('\\').into_iter().chain([c]))
        .collect::<String>();
    let passages = session.passages(&entries, 0..entries.len())?.into_iter().flat_map(pieces);
    Ok(harmless(std::iter::once(format!("# {title}")).chain(passages).collect::<Vec<_>>().join("\n\n") + "\n"))
}

fn pieces(passage: Passage) -> impl Iterator<Item = String> {
    let heading = passage.heading.map(|heading| format!("## {heading}"));
    let label = passage.label.map(|label| format!("Label: {}", inline_code(&label)));
    let parts = passage.parts.into_iter().map(|part| match &part.typed {
        // A viewer would join its lines.
        Some(typed) if typed.split("\n\n").any(|paragraph| paragraph.contains('\n')) => fence("", typed),
        _ => part.titled(),
    });
    heading.into_iter().chain(label).chain(parts)
}

/// It is given the whole document, since what is code in a part may not be after a part that leaves a block open.
fn harmless(mut markdown: String) -> String {
    for _ in 0..ROUNDS {
        let (mut escaped, mut copied) = (String::new(), 0);
        for (event, range) in Parser::new_ext(&markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let (end, text) = match event {
                Event::Html(_) | Event::InlineHtml(_) => (range.end, markdown[range.clone()].replace('<', "&lt;")),
                Event::Start(Tag::Image { .. }) => (range.start + 1, "\\!".into()),
                _ => continue,
            };
            escaped = escaped + &markdown[copied.min(range.start)..range.start] + &text;
            copied = end;
        }
        if copied == 0 {
            return markdown;
        }
        markdown = escaped + &markdown[copied..];
    }
    markdown.replace('<', "&lt;").replace("![", "&excl;[")
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn no_html_and_no_image_is_left(text in r"(<div>|<b>|</b>|<!--|```|~~~|`|!\[a\]\(b\)|!\[|\]|\n|\n\n|    |> |\\|\||-|x){0,30}") {
        let safe = harmless(text);
        let is_live = |event: Event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }));
        assert!(!Parser::new_ext(&safe, Options::ENABLE_TABLES).any(is_live), "{safe}");
    }
}
