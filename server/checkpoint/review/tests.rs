use fastrand::Rng;

use super::*;

fn text(text: &str) -> Contents {
    Contents::text(text.into(), 0o644)
}

fn turn(before: &str, after: &str) -> LoadedReview {
    LoadedReview::new(Key::default(), "file".into(), text(before), text(after))
}

/// The text with the turn undone, and how many hunks could not be.
fn undo(before: &str, after: &str, now: &str) -> (String, usize) {
    let (turn, mut file) = (turn(before, after), text(now));
    let blocked = turn.switch(&mut file, &turn.parts_that(|_, _| true), Side::Before).blocked.len();
    (String::from_utf8(file.bytes.to_vec()).unwrap(), blocked)
}

#[test]
fn undo_keeps_what_the_user_typed_around_a_hunk() {
    for (now, undone) in [
        ("new\na\nB\nc\nend\n", "new\na\nb\nc\nend\n"),
        ("a\nabove\nB\nbelow\nc\n", "a\nabove\nb\nbelow\nc\n"),
        ("A!\nB\nC!\n", "A!\nb\nC!\n"),
        ("\u{feff}a\r\nB\r\nc\r\n", "\u{feff}a\r\nb\r\nc\r\n"),
    ] {
        assert_eq!(undo("a\nb\nc\n", "a\nB\nc\n", now), (undone.into(), 0));
    }
    assert_eq!(undo("a\ngone\nc\n", "a\nc\n", "a\nC!\n"), ("a\ngone\nC!\n".into(), 0));
    assert_eq!(undo("a\nb", "a\nB", "a\nB\nmine\n"), ("a\nb\nmine\n".into(), 0));
}

#[test]
fn white_space_in_a_hunk_is_work_and_around_it_does_not_hide_it() {
    let (before, after) = ("fn f() {\n  old();\n}\n", "fn f() {\n  new(a,b);\n  more();\n}\n");
    for now in [
        "fn f() {\n\tnew(a,b);\n  more();\n}\n",
        "fn f() {\n  new(a, b);\n  more();\n}\n",
        "fn f() {\n  new(a,b);\n\n  more();\n}\n",
        "fn f() { new(a,b); more(); }\n",
    ] {
        assert_eq!(undo(before, after, now), (now.into(), 1));
    }
    assert_eq!(undo(before, after, "fn f()\n{\n  new(a,b);\n  more();\n}\n"), ("fn f()\n{\n  old();\n}\n".into(), 0));
}

#[test]
fn a_line_does_not_come_back_into_a_block_that_was_indented_anew() {
    let now = "if x:\n    if a:\n        one\n        three\n";
    assert_eq!(undo("if a:\n    one\n    two\n    three\n", "if a:\n    one\n    three\n", now), (now.into(), 1));
}

#[test]
fn a_very_large_file_is_one_change_that_an_edit_elsewhere_does_not_block() {
    let middle: String = (0..700_000).map(|line| format!("{line}\n")).collect();
    let [before, after, now] =
        [("a", "z"), ("A", "z"), ("A", "mine")].map(|(top, end)| format!("{top}\n{middle}{end}\n"));
    assert!(undo(&before, &after, &now) == (format!("a\n{middle}mine\n"), 0));
    let whole = crate::checkpoint::patch::FileChange::between("", Some(before.as_bytes()), Some(now.as_bytes()));
    assert_eq!((whole.added, whole.removed), (2, 2));
}

#[test]
fn a_hunk_that_was_edited_stays_and_the_others_go() {
    assert_eq!(undo("a\n-\nb\n", "A\n-\nB\n", "A!\n-\nB\n"), ("A!\n-\nb\n".into(), 1));
    assert_eq!(undo("a\n", "a\none\ntwo\n", "a\none\nmine\ntwo\n"), ("a\none\nmine\ntwo\n".into(), 1));
}

#[test]
fn what_the_editors_own_undo_took_back_is_not_undone_again() {
    for (before, after) in [("a\nx\nb\n", "a\nx\nx\nb\n"), ("a\nx\nx\nb\n", "a\nx\nb\n"), ("a\n x\nb\n", "a\nx\nb\n")] {
        let typed = format!("mine\n{before}");
        assert_eq!(undo(before, after, &typed), (typed.clone(), 0));
    }
}

#[test]
fn turns_on_the_same_lines_show_as_one_hunk_and_those_that_cancel_out_as_none() {
    let texts = ["a\n-\nb\n-\nc\n", "a\n-\nB1\nB2\n-\nc\nlog\n", "a\n-\nB1\nB3\n-\nc\n"];
    let turns = [turn(texts[0], texts[1]), turn(texts[1], texts[2])];
    let pending = PendingFile::new(&turns, text(&format!("mine\n{}", texts[2])));
    let hunk = ShownHunk { parts: vec![(1, 0), (0, 0)], present: 3..5, before: 3..4, ..ShownHunk::default() };
    assert_eq!(pending.hunks, [hunk]);
    assert_eq!(*pending.before.bytes, format!("mine\n{}", texts[0]).as_bytes());
}

#[test]
fn keeping_a_change_does_not_wake_an_older_turn_that_made_it_too() {
    let mut turns = [turn("a\n", "b\n"), turn("a\n", "b\n")];
    turns[0].review.parts[0].state = State::Undone(1);
    let pending = PendingFile::new(&turns, text("b\n"));
    assert_eq!(pending.parts, [(1, 0)]);
    assert_eq!(keep(&mut turns, pending, &[(1, 0)]).parts, []);
}

/// Few kinds of line, so that most hunks could lie in several places.
fn random_edit(random: &mut Rng, text: &str) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    for _ in 0..random.usize(1..6) {
        let start = random.usize(..=lines.len());
        let end = (start + random.usize(..3)).min(lines.len());
        let new = ["}\n", "\n", "x\n", "  x\n", "y\r\n", "call();\n", "a\rb\n", "other\n"];
        lines.splice(start..end, (0..random.usize(..4)).map(|_| new[random.usize(..new.len())]).collect::<Vec<_>>());
    }
    let text = lines.concat();
    if random.u8(..8) == 0 { text.trim_end().into() } else { text }
}

#[test]
fn hunks_undone_and_redone_in_any_order_give_the_exact_bytes() {
    for seed in 0..3000 {
        let mut random = Rng::with_seed(seed);
        let before = (0..4).fold(String::new(), |text, _| random_edit(&mut random, &text));
        let after = random_edit(&mut random, &before);
        let (mut turn, mut file) = (turn(&before, &after), text(&after));
        for (side, state, end) in [(Side::Before, State::Undone(1), &before), (Side::After, State::Open, &after)] {
            let mut order = turn.parts_that(|_, _| true);
            random.shuffle(&mut order);
            for part in order {
                assert!(turn.switch(&mut file, &[part], side).blocked.is_empty(), "seed {seed}");
                turn.review.parts[part].state = state;
            }
            assert_eq!(&String::from_utf8_lossy(&file.bytes), end, "seed {seed}");
        }
    }
}

#[test]
fn shown_hunks_lead_from_the_present_text_to_the_one_before_whatever_was_edited() {
    for seed in 0..3000 {
        let mut random = Rng::with_seed(seed);
        let mut now = (0..4).fold(String::new(), |text, _| random_edit(&mut random, &text));
        let mut turns = Vec::new();
        for _ in 0..3 {
            let after = random_edit(&mut random, &now);
            turns.extend((after != now).then(|| turn(&now, &after)));
            now = if random.bool() { random_edit(&mut random, &after) } else { after };
        }
        let pending = PendingFile::new(&turns, text(&now));
        let (mut present, before) = (lines(now.as_bytes()), lines(&pending.before.bytes));
        for hunk in pending.hunks.iter().rev() {
            present.splice(hunk.present.clone(), before[hunk.before.clone()].to_vec());
        }
        // A line that is no longer the last has gained an ending.
        let trimmed = |lines: Vec<&[u8]>| lines.iter().map(|line| line.trim_ascii_end().to_vec()).collect::<Vec<_>>();
        assert_eq!(trimmed(present), trimmed(before), "seed {seed}");
    }
}
