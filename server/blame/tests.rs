//! Which edit a line is given to. In the results each line of the file is its edit's number, or `?`.

use super::{
    matching::attribute,
    pieces::{Edges, Pieces},
};

fn blamed(edits: &[(&str, &str)], file: &str) -> String {
    let of_edit = |&(old, new): &(&str, &str)| {
        let mut pieces = Pieces::default();
        pieces.add(old, new, Edges::of_fragment(new));
        pieces
    };
    let ranges = attribute(file, edits.iter().map(of_edit).collect::<Vec<_>>().iter());
    let source = |line: usize| ranges.iter().find(|(lines, _)| lines.contains(&line));
    (0..file.lines().count()).map(|line| source(line).map_or("?".into(), |(_, edit)| edit.to_string())).collect()
}

const MINE: &str = "function mine(count) {\n  return count + 1;\n}\n";
const WRITTEN: &str =
    "function total(items, rate) {\n  const label = 'net';\n\n  return sum(items, label) * rate;\n}\n";

#[test]
fn lines_are_found_where_they_have_moved_and_however_they_are_formatted() {
    let edits = [("", WRITTEN)];
    assert_eq!(blamed(&edits, &format!("{MINE}{WRITTEN}{MINE}")), "???00000???");
    assert_eq!(blamed(&edits, &format!("\u{feff}{}", WRITTEN.replace("  ", "\t").replace('\n', "\r\n"))), "00000");
    let split =
        "function total(\n  items,\n  rate,\n) {\n  const label = \"net\"\n  return sum(items, label) * rate\n}\n";
    assert_eq!(blamed(&edits, split), "0000000");
    assert_eq!(blamed(&[("", split)], WRITTEN), "00000");
    assert_eq!(blamed(&edits, "start();\nreturn sum(items, label) * rate;\nfinish();\n"), "?0?");
}

#[test]
fn a_line_that_the_user_has_changed_is_unknown() {
    for changed in ["sum(items, label) * rate + 1", "sum(items, label)", "sum(things, label) * rate"] {
        assert_eq!(
            blamed(&[("", WRITTEN)], &WRITTEN.replace("sum(items, label) * rate", changed)),
            "00???",
            "{changed}"
        );
    }
}

#[test]
fn context_and_lines_that_an_edit_only_moved_or_wrapped_are_not_its_work() {
    let with_log = MINE.replace("  return", "  console.log(count);\n  return");
    assert_eq!(blamed(&[(MINE, &with_log)], &with_log), "?0??");
    assert_eq!(
        blamed(
            &[("first_step();\nsecond_step();\n", "second_step();\nfirst_step();\n")],
            "second_step();\nfirst_step();\n"
        ),
        "??"
    );
    assert_eq!(blamed(&[("send(request, reply);\n", "send(request,\nreply);\n")], "send(request,\nreply);\n"), "??");
}

#[test]
fn a_short_common_line_goes_only_with_its_neighbours() {
    let edits = [("", "if (ready) {\n  launch(rocket);\n} else {\n  return null;\n}\n")];
    assert_eq!(blamed(&edits, "if (other) {\n  mine();\n} else {\n  return null;\n}\n"), "?????");
    assert_eq!(blamed(&edits, "if (other) {\n  launch(rocket);\n} else {\n  mine();\n}\n"), "?00??");
}

#[test]
fn an_edit_of_part_of_a_line_has_that_line() {
    let edits = [("", WRITTEN), ("sum(items, label)", "roundedSum(items, label)")];
    assert_eq!(blamed(&edits, &WRITTEN.replace("sum(", "roundedSum(")), "00?1?");
}

#[test]
fn of_two_that_wrote_a_line_the_one_whose_neighbours_are_there_has_it() {
    let way = |name: &str| format!("import {name} from 'buckets';\nexport const limit = makeLimit();\n");
    let (first, second) = (way("fixedWindow"), way("tokenBucket"));
    assert_eq!(blamed(&[("", &first), ("", &second)], &first), "00");
    assert_eq!(blamed(&[("", &first), ("", &second)], "export const limit = makeLimit();\n"), "1");
}
