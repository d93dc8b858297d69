//! The whole tree as one page. Bodies follow the script in chunks, those at the position first, so that the first
//! screen appears while a large file is still loading.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::html::{Renderer, escape};
use crate::{
    error::Result,
    session::{
        Ix, Kind, Session,
        rows::{Layout, View},
        time,
        transcript::Setting,
    },
    text::{counted, dollars, short_count},
};

const CHUNK: usize = 100;
/// Bytes of code that are highlighted in one page, from the position outwards.
const HIGHLIGHTED: usize = 512 << 10;

pub fn render(session: &Session) -> Result<String> {
    let said: Vec<Ix> = session.all().filter(|&ix| session[ix].kind.is_conversation()).collect();
    // For each entry, the place in `said` of itself or of its nearest ancestor that is there.
    let mut places: Vec<Option<usize>> = Vec::with_capacity(session.nodes.len());
    let mut results = foldhash::HashMap::<Ix, Vec<Ix>>::default();
    for ix in session.all() {
        let node = &session[ix];
        places.push(said.binary_search(&ix).ok().or_else(|| places[node.parent?.at()]));
        node.link.filter(|_| node.kind == Kind::ToolResult).inspect(|call| results.entry(*call).or_default().push(ix));
    }
    let place = |ix: Option<Ix>| places[ix?.at()];
    let position = place(session.position);

    let layout = Layout::new(session, &View::default(), &[]);
    let rows = layout.rows(0..layout.len()).into_iter().map(|row| {
        let shown = row.entry;
        let entry = place(session.lookup(&shown.id));
        json!([entry, row.prefix + &row.marker, shown.role, shown.text, shown.label, shown.status.is_some()])
    });
    let parents: Vec<_> = said.iter().map(|&ix| place(session[ix].parent)).collect();
    let index = json!({ "rows": rows.collect::<Value>(), "parents": parents, "position": position, "chunk": CHUNK });

    let mut chunks: Vec<_> = said.chunks(CHUNK).enumerate().collect();
    chunks.sort_by_key(|(number, _)| number.abs_diff(position.unwrap_or(0) / CHUNK));
    let body = |(rank, (number, entries)): (usize, (usize, &[Ix]))| {
        let mut renderer = Renderer { budget: if rank < 8 { HIGHLIGHTED / 8 } else { 0 }, file_buttons: false };
        let html = entries.iter().map(|&ix| {
            let following = results.get(&ix).map_or(&[][..], Vec::as_slice);
            let setting = Setting::Among { previous: place(session[ix].parent).map(|at| said[at]), following };
            Ok(renderer.passage(&session.passage(ix, setting)?))
        });
        Ok(data(&format!("chunk-{number}"), &html.collect::<Result<Value>>()?))
    };
    let bodies = chunks.into_par_iter().enumerate().map(body).collect::<Result<Vec<String>>>()?;

    let usage = session.totals.usage;
    let totals = [
        time::iso(session.header.created).chars().take(10).collect(),
        counted(session.totals.messages as usize, "message", "messages"),
        format!("{} tokens", short_count(usage.sum())),
        dollars(usage.cost.total),
    ];
    let totals = session.model_at(session.position).map(ToString::to_string).into_iter().chain(totals);
    let shell = format!(
        include_str!("page/page.html"),
        nonce = format_args!("{:032x}", uuid::Uuid::now_v7().as_u128()),
        title = escape(&session.title()),
        totals = escape(&totals.collect::<Vec<_>>().join(" · ")),
        style = concat!(include_str!("page/page.css"), include_str!("passage.css")),
        index = data("index", &index),
        script = include_str!("page/page.js"),
    );
    Ok(bodies.into_iter().fold(shell, |page, chunk| page + &chunk))
}

/// Inside a script element only `</` and `<!` mean anything to the HTML parser.
fn data(id: &str, value: &Value) -> String {
    let json = value.to_string().replace("</", "<\\/").replace("<!", "\\u003c!");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script><hr hidden>\n")
}
