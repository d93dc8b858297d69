//! The whole tree as one page. Bodies follow the script in chunks, those at the position first, so that the first
//! screen appears while a large file is still loading.

use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::{
    html::{Renderer, escape},
    shown_end,
};
use crate::{
    checkpoint::patch::FileChange,
    error::Result,
    session::{
        Ix, Kind, Node, Session,
        rows::{Layout, Row, View},
        time,
        transcript::Setting,
    },
    text::{counted, dollars, printable, short_count},
    timeline::recorded_edits,
};

const CHUNK: usize = 100;
/// Bytes of code that are highlighted in one page, from the position outwards.
const HIGHLIGHTED: usize = 512 << 10;

/// The entries that the page has, which it knows by their place in this list.
struct Places {
    said: Vec<Ix>,
    /// For each entry of the session, its own place or that of its nearest ancestor that has one.
    nearest: Vec<Option<usize>>,
}

impl Places {
    fn new(session: &Session) -> Self {
        let said: Vec<Ix> = session.all().filter(|&ix| session[ix].is_for_reading()).collect();
        let mut nearest = Vec::with_capacity(session.nodes.len());
        for ix in session.all() {
            nearest.push(said.binary_search(&ix).ok().or_else(|| nearest[session[ix].parent?.at()]));
        }
        Self { said, nearest }
    }

    fn of(&self, ix: Option<Ix>) -> Option<usize> {
        self.nearest[ix?.at()]
    }
}

/// What the page needs to know of all entries before it has their bodies.
fn index(session: &Session, places: &Places) -> Value {
    let rows = |layout: Layout| -> Value {
        let row = |Row { entry, prefix, marker, .. }| {
            let inner = entry.turn.iter().flat_map(|turn| turn.labels.clone());
            let labels: Vec<_> = entry.label.into_iter().chain(inner).collect();
            json!([
                places.of(session.lookup(&entry.id)),
                prefix + &marker,
                entry.role,
                entry.text,
                labels,
                entry.status.is_some()
            ])
        };
        layout.rows(0..layout.len()).into_iter().map(row).collect()
    };
    let turns = Layout::by_turns(session, &View::default(), &[], std::iter::empty());
    let head = |row: Row| {
        let (ix, end) = (session.lookup(&row.entry.id)?, session.lookup(&row.entry.turn?.end_id)?);
        let files = if session[ix].kind == Kind::User { changed_files(session, end, places) } else { Vec::new() };
        Some((places.of(Some(ix))?.to_string(), json!({ "time": session[ix].time, "files": files })))
    };
    let heads: Map<_, _> = turns.rows(0..turns.len()).into_iter().filter_map(head).collect();
    let column = |value: &dyn Fn(&Node) -> Value| places.said.iter().map(|&ix| value(&session[ix])).collect::<Value>();
    json!({
        "ids": column(&|node| json!(node.id)),
        "parents": column(&|node| json!(places.of(node.parent))),
        "isReply": column(&|node| u8::from(node.kind == Kind::Assistant).into()),
        "isResult": column(&|node| u8::from(node.kind == Kind::ToolResult).into()),
        "heads": heads,
        "turnRows": rows(turns),
        "entryRows": rows(Layout::new(session, &View::default(), &[])),
        "position": places.of(shown_end(session)),
        "chunk": CHUNK,
    })
}

/// Each with its added and removed lines, and the results that hold its diffs. They are the recorded ones, since an
/// export holds nothing of the checkpoints.
fn changed_files(session: &Session, end: Ix, places: &Places) -> Vec<Value> {
    let turn = session.turn_up_to(end);
    let mut results = foldhash::HashMap::<String, Vec<_>>::default();
    for &ix in &turn {
        for path in session.changed_files(&[ix]) {
            results.entry(path).or_default().push(places.of(Some(ix)));
        }
    }
    let files = recorded_edits::of_turn(session, &turn, None).into_iter().flat_map(|differences| differences.files);
    let file = |it: FileChange| json!([printable(&it.path), it.added, it.removed, results.get(&*it.path)]);
    files.map(|diff| file(diff.summary())).collect()
}

pub fn render(session: &Session) -> Result<String> {
    let places = Places::new(session);
    let (said, position, index) = (&places.said, places.of(shown_end(session)), index(session, &places));
    let mut results = foldhash::HashMap::<Ix, Vec<Ix>>::default();
    for &ix in said.iter().filter(|&&ix| session[ix].kind == Kind::ToolResult) {
        session[ix].link.into_iter().for_each(|call| results.entry(call).or_default().push(ix));
    }

    let mut chunks: Vec<_> = said.chunks(CHUNK).enumerate().collect();
    chunks.sort_by_key(|(number, _)| number.abs_diff(position.unwrap_or(0) / CHUNK));
    let body = |(rank, (number, entries)): (usize, (usize, &[Ix]))| {
        let mut renderer = Renderer { budget: if rank < 8 { HIGHLIGHTED / 8 } else { 0 }, file_buttons: false };
        let html = entries.iter().map(|&ix| {
            let following = results.get(&ix).map_or(&[][..], Vec::as_slice);
            let setting = Setting::Among { previous: places.of(session[ix].parent).map(|at| said[at]), following };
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
        script = concat!(include_str!("page/session.js"), include_str!("page/reader.js"), include_str!("page/list.js")),
    );
    Ok(bodies.into_iter().fold(shell, |page, chunk| page + &chunk))
}

/// Inside a script element only `</` and `<!` mean anything to the HTML parser.
fn data(id: &str, value: &Value) -> String {
    let json = value.to_string().replace("</", "<\\/").replace("<!", "\\u003c!");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script><hr hidden>\n")
}
