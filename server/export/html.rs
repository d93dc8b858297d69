//! Conversation as HTML in which its text stays text: raw HTML is escaped, and nothing is loaded from elsewhere.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::highlight::highlight;
use crate::session::{
    context::ContextStatus,
    transcript::{Part, PartKind, Passage},
};

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    // Writing to a string cannot fail.
    let _ = pulldown_cmark_escape::escape_html(&mut escaped, text);
    escaped
}

pub struct Renderer {
    /// How many more bytes of code may be highlighted.
    pub budget: usize,
    /// Whether a tool's file gets a button, which only an editor can follow.
    pub file_buttons: bool,
}

impl Renderer {
    pub fn passage(&mut self, passage: &Passage) -> String {
        let heading = passage.heading.iter().map(|heading| format!("<h2>{}</h2>", escape(heading)));
        let label = passage.label.iter().map(|label| format!("<span class=\"label\">{}</span>", escape(label)));
        let context_status = passage.context.and_then(|context_status| match context_status {
            ContextStatus::Summarized => None,
            ContextStatus::Omitted => Some("<span class=\"context-status\">omitted from the context</span>".to_owned()),
            ContextStatus::Replaced => Some("<span class=\"context-status\">replaced in the context</span>".to_owned()),
        });
        let top: String = heading.chain(label).chain(context_status).collect();
        let top = if top.is_empty() { top } else { format!("<header>{top}</header>") };
        let parts: String = passage.parts.iter().map(|part| self.part(part)).collect();
        let kind = format!("{:?}", passage.kind).to_lowercase();
        format!(
            "<article class=\"{kind}{}\">{top}{parts}</article>",
            if passage.status.is_some() { " failed" } else { "" }
        )
    }

    fn part(&mut self, part: &Part) -> String {
        if let Some((mime_type, data)) = part.image.as_ref().filter(|(mime_type, _)| is_picture(mime_type)) {
            return format!(
                "<img alt=\"An image in the conversation\" src=\"data:{mime_type};base64,{}\">",
                escape(data)
            );
        }
        let class = format!("{:?}", part.kind).to_lowercase();
        let body = match &part.typed {
            Some(typed) => format!("<p class=\"raw\">{}</p>", escape(typed)),
            None if part.kind == PartKind::Error => escape(&part.markdown),
            None => self.markdown(&part.markdown),
        };
        let Some(title) = &part.title else { return format!("<div class=\"{class}\">{body}</div>") };
        let button = part.path.as_ref().filter(|_| self.file_buttons).map(|path| {
            let (path, line) = (escape(path), part.line.unwrap_or(1));
            format!("<button class=\"file\" title=\"{path}\" data-path=\"{path}\" data-line=\"{line}\">Open</button>")
        });
        let (open, title, button) = (if part.folded { "" } else { " open" }, escape(title), button.unwrap_or_default());
        format!("<details class=\"{class}\"{open}><summary><span>{title}</span>{button}</summary>{body}</details>")
    }

    pub fn markdown(&mut self, markdown: &str) -> String {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let mut code: Option<(String, String)> = None;
        let mut links = Vec::new();
        let events = Parser::new_ext(markdown, options).filter_map(|event| {
            Some(match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language =
                        if let CodeBlockKind::Fenced(info) = &kind { info.split([' ', ',']).next() } else { None };
                    code = Some((language.unwrap_or_default().to_owned(), String::new()));
                    return None;
                }
                Event::Text(text) if code.is_some() => {
                    code.as_mut()?.1.push_str(&text);
                    return None;
                }
                Event::End(TagEnd::CodeBlock) => {
                    let (language, text) = code.take()?;
                    Event::Html(
                        format!("<pre><code>{}</code></pre>", highlight(&language, &text, &mut self.budget)).into(),
                    )
                }
                Event::Start(Tag::HtmlBlock) => Event::Html("<p class=\"raw\">".into()),
                Event::End(TagEnd::HtmlBlock) => Event::Html("</p>".into()),
                Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
                Event::SoftBreak => Event::HardBreak,
                // An image becomes a link to it, so that reading a conversation tells nobody.
                Event::Start(Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. }) => {
                    let url =
                        if link_type == LinkType::Email { format!("mailto:{dest_url}") } else { dest_url.to_string() };
                    let allowed = ["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme));
                    links.push(allowed);
                    Event::Html(allowed.then(|| format!("<a href=\"{}\" rel=\"noreferrer\">", escape(&url)))?.into())
                }
                Event::End(TagEnd::Link | TagEnd::Image) => Event::Html(links.pop()?.then_some("</a>")?.into()),
                other => other,
            })
        });
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, events);
        html
    }
}

/// Not SVG, which can hold script.
fn is_picture(mime_type: &str) -> bool {
    matches!(mime_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
}
