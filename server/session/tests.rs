//! How trees are drawn, and properties of reading that hold for any bytes.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::json;

use super::{
    line::{Piece, pieces},
    outline::Outline,
    rows::{Filter, Layout, View},
    *,
};

impl Bodies for Vec<u8> {
    fn read(&self, span: Span) -> io::Result<Vec<u8>> {
        Ok(self[span.offset as usize..][..span.len as usize].to_vec())
    }
}

fn read(bytes: &[u8]) -> Session {
    let mut session = Session::new(Header::new("/".as_ref(), None), Arc::new(bytes.to_vec()));
    let mut offset = 0;
    for (number, line) in (1..).zip(bytes.split(|&byte| byte == b'\n')) {
        pieces(line, |piece| {
            if let Piece::Entry(range, record) = piece {
                session.push(record, Span { offset: (offset + range.start) as u64, len: range.len() as u32 }, number);
            }
        });
        offset += line.len() + 1;
    }
    session
}

fn prompt(id: usize, parent: Option<usize>) -> String {
    let message = json!({ "role": "user", "content": format!("m{id} \"é\" {{}}") });
    let (id, parent) = (id.to_string(), parent.map(|it| it.to_string()));
    json!({ "type": "message", "id": id, "parentId": parent, "timestamp": time::iso(0), "message": message })
        .to_string()
        + "\n"
}

fn tree(parents: &[Option<usize>]) -> String {
    parents.iter().enumerate().map(|(id, &parent)| prompt(id, parent)).collect()
}

fn rows(session: &Session, filter: Filter, folded: &[EntryId]) -> Vec<rows::Row> {
    Layout::new(session, &View { filter, ..View::default() }, folded).rows(0..usize::MAX)
}

fn drawn(filter: Filter, folded: &[EntryId]) -> String {
    let draw = |row: rows::Row| {
        let label = row.entry.label.map(|label| format!("[{label}]"));
        let words = [
            label,
            Some(row.entry.role),
            Some(crate::text::fit(&row.entry.text, 40)),
            row.folded.map(|n| format!("+{n}")),
        ];
        let words: Vec<_> = words.into_iter().flatten().filter(|word| !word.is_empty()).collect();
        format!("{}{} {}\n", row.prefix, row.marker, words.join(" "))
    };
    rows(&example(), filter, folded).into_iter().map(draw).collect()
}

fn example() -> Session {
    read(&std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/session.jsonl")).unwrap())
}

#[test]
fn chains_stay_flat_and_forks_indent() {
    insta::assert_snapshot!(drawn(Filter::Default, &[]), @"
    ● you Clients are flooding the API. What are …
    ● read app.py
    ● [options] pi Nothing limits requests today. Two ways…
    ├─○ you Try the fixed window
    │ ○ write limiter.py
    │ ○ bash pytest -q
    │ ○ [dead end] pi The boundary test fails: ten requests p…
    ● summary Limit requests with a fixed window.
    ● you Use a token bucket instead
    ● write limiter.py
    ● bash pytest -q
    ● [works] pi The bucket is in, and both tests pass.
    ├─○ you Keep the buckets in Redis
    │ ○ pi That needs a server, and a Lua script t…
    ● you Reject requests over the limit with 429
    ● edit app.py
    ● pi Requests over the limit now get 429.
    ● compacted 13k tokens
    ● you Tell clients when to retry
    ● edit app.py
    ● bash pytest -q
    ◆ pi A 429 now carries `Retry-After`, from t…
    ");
}

#[test]
fn structure_is_worked_out_over_the_visible_rows() {
    insta::assert_snapshot!(drawn(Filter::LabeledOnly, &[]), @"
    ● [options] pi Nothing limits requests today. Two ways…
    ├─○ [dead end] pi The boundary test fails: ten requests p…
    ◇ [works] pi The bucket is in, and both tests pass.
    ");
}

#[test]
fn a_fold_hides_descendants_and_says_that_the_position_is_below() {
    let prompts = rows(&example(), Filter::UserOnly, &[]);
    insta::assert_snapshot!(drawn(Filter::UserOnly, &[prompts[2].entry.id.clone()]), @"
    ● you Clients are flooding the API. What are …
    ├─○ you Try the fixed window
    ◇ you Use a token bucket instead +3
    ");
}

#[test]
fn two_hundred_retries_indent_once() {
    // Whether the user goes on from the newer attempt or returns to the older one.
    for goes_on_from in [1, 2] {
        let step = |n: usize| [Some((2 * n + goes_on_from).saturating_sub(2)); 2];
        let parents: Vec<_> = std::iter::once(None).chain((0..200).flat_map(step)).collect();
        let rows = rows(&read(tree(&parents).as_bytes()), Filter::Default, &[]);
        assert_eq!((rows.len(), rows.iter().map(|row| row.depth).max()), (401, Some(1)));
    }
}

fn any_tree() -> impl Strategy<Value = Vec<Option<usize>>> {
    let parent = |(id, back): (usize, usize)| id.checked_sub(if back < 8 { back + 1 } else { 1 });
    prop::collection::vec(0..24usize, 1..600).prop_map(move |backs| backs.into_iter().enumerate().map(parent).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_move_never_reorders_rows(parents in any_tree(), target: prop::sample::Index) {
        let before = tree(&parents);
        let target = EntryId::from(target.index(parents.len()).to_string().as_str());
        let after = before.clone() + &new_entry::NewEntry::position().line(&"marker".into(), Some(&target), 0);
        for filter in [Filter::Default, Filter::All] {
            let order = |text: &str| -> Vec<_> {
                let rows = rows(&read(text.as_bytes()), filter, &[]).into_iter();
                rows.filter(|row| row.entry.kind == Kind::User).map(|row| (row.entry.id, row.depth)).collect()
            };
            prop_assert_eq!(order(&before), order(&after));
        }
    }

    #[test]
    fn the_outline_holds_each_entry_once_and_reveals_it(parents in any_tree(), target: prop::sample::Index) {
        let session = read(tree(&parents).as_bytes());
        let outline = Outline::new(&session, &View::default());
        let (mut seen, mut pending) = (Vec::new(), outline.children(None));
        while let Some(item) = pending.pop() {
            pending.extend(if item.size > 0 { outline.children(Some(&item.key)) } else { Vec::new() });
            seen.extend(item.entry.map(|entry| session.find(&entry.id).unwrap()));
        }
        seen.sort();
        prop_assert_eq!(&seen, &session.all().collect::<Vec<_>>());
        let target = *target.get(&seen);
        let path = outline.path(Some(target));
        prop_assert_eq!(path.last(), Some(&session[target].id.to_string()));
        for (at, key) in path.iter().enumerate() {
            prop_assert!(outline.children(path[..at].last().map(String::as_str)).iter().any(|item| item.key == *key));
        }
    }

    #[test]
    fn an_entry_glued_to_any_torn_one_is_recovered(cut: prop::sample::Index) {
        let torn = prompt(1, Some(0));
        let bytes = [prompt(0, None).as_bytes(), &torn.as_bytes()[..cut.index(torn.len())], prompt(2, Some(0)).as_bytes()].concat();
        let session = read(&bytes);
        let branch: Vec<_> = session.branch(session.position).iter().map(|&ix| session[ix].id.to_string()).collect();
        prop_assert_eq!(branch, ["0", "2"]);
    }

    #[test]
    fn no_bytes_cause_a_panic(changes in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(b"\0\n\"\\{}[],:0u\xff".to_vec())), 1..200)) {
        let mut bytes = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/session.jsonl")).unwrap();
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        let session = read(&bytes);
        prop_assert_eq!(rows(&session, Filter::All, &[]).len(), session.nodes.len());
        for ix in session.all() {
            prop_assert!(session.passage(ix, transcript::Setting::Alone).is_ok());
            prop_assert!(session.context(Some(ix)).tokens().is_ok());
        }
        let mut copy = String::new();
        session.copy(copy::Extent::Tree, &mut |line| { copy += line; Ok(()) }).unwrap();
        prop_assert_eq!(read(copy.as_bytes()).problems, []);
    }
}
