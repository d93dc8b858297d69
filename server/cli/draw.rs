//! Results as text for a person. Stored text never reaches the terminal with its control characters.

use anstyle::{AnsiColor, Style};

use crate::{
    api::*,
    session::{
        Kind,
        context::ContextStatus,
        rows::{Row, Status},
    },
    text::{counted, fit, one_line},
};

const DIM: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const BLUE: Style = AnsiColor::Blue.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

/// One line, cut to the terminal's width if there is one.
fn line<'a>(pieces: impl IntoIterator<Item = (Style, &'a str)>) -> String {
    let mut room = terminal_size::terminal_size_of(std::io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into());
    let mut line = String::new();
    for (style, text) in pieces.into_iter().filter(|(_, text)| !text.is_empty()) {
        if room > 0 {
            let text = fit(&crate::text::printable(text).replace('\n', " "), room);
            room = room.saturating_sub(unicode_width::UnicodeWidthStr::width(&*text));
            line += &format!("{style}{text}{style:#}");
        }
    }
    line + "\n"
}

fn spaced(word: &str) -> String {
    if word.is_empty() { String::new() } else { format!("{word} ") }
}

fn context_status(context_status: Option<ContextStatus>) -> &'static str {
    match context_status {
        Some(ContextStatus::Omitted) => "(omitted) ",
        Some(ContextStatus::Replaced) => "(replaced) ",
        Some(ContextStatus::Summarized) | None => "",
    }
}

fn row(Row { entry, prefix, marker, .. }: &Row) -> String {
    let text = match entry.kind {
        _ if entry.status.is_some() => AnsiColor::Red.on_default(),
        Kind::User | Kind::Assistant if entry.context != Some(ContextStatus::Summarized) => PLAIN,
        _ => DIM,
    };
    let role = match entry.kind {
        Kind::User => BLUE.bold(),
        Kind::Assistant => AnsiColor::Green.on_default(),
        _ => AnsiColor::Magenta.on_default(),
    };
    let files = entry.files.map(|_| "(files here) ").unwrap_or_default();
    let label = [entry.hidden.map_or("", |_| "(hidden) "), files].concat()
        + &entry.label.as_ref().map(|label| format!("[{label}] ")).unwrap_or_default();
    let turn = entry.turn.as_ref();
    let day = turn.and_then(|turn| turn.day.as_deref()).map(|day| line([(BOLD, day)])).unwrap_or_default();
    let clock = turn.map(|turn| spaced(&turn.clock)).unwrap_or_default();
    let changes = turn.filter(|turn| turn.files > 0);
    let changes = changes.map(|it| format!("{} +{} -{} ", counted(it.files, "file", "files"), it.added, it.removed));
    let status = match entry.status {
        Some(Status::Aborted) if turn.is_some() => "■ ",
        Some(_) => "✗ ",
        None => "",
    };
    let id_width = if turn.is_some() { "turn:12345678".len() } else { 8 };
    day + &line([
        (DIM, &*format!("{:id_width$} {clock}{prefix}", entry.target)),
        (if entry.active { BLUE } else { DIM }, &spaced(marker)),
        (YELLOW, &label),
        (role, &spaced(&entry.role)),
        (YELLOW, context_status(entry.context)),
        (AnsiColor::Green.on_default(), &changes.unwrap_or_default()),
        (
            AnsiColor::Cyan.on_default(),
            &turn.and_then(|it| it.git.as_ref()).map(|git| format!("({git}) ")).unwrap_or_default(),
        ),
        (text, status),
        (text, &entry.text),
        (DIM, turn.and_then(|turn| turn.marked).map_or("", |_| " ∅")),
    ])
}

pub fn tree(info: &Info, tree: &Tree) -> String {
    let rows: String = tree.rows.iter().map(row).collect();
    let hidden = Some(info.hidden_branches).filter(|&count| count > 0);
    let hidden =
        hidden.map(|count| format!(" · {}", counted(count, "hidden branch", "hidden branches"))).unwrap_or_default();
    line([(BOLD, &*info.title), (DIM, &format!("  {}{hidden}", info.status))])
        + if rows.is_empty() { "No rows.\n" } else { &rows }
}

/// Each run of lines under its prompt, and then the sessions of those prompts.
pub fn blame<'a>(blame: &Blame, lines: impl Iterator<Item = (usize, &'a str)>) -> String {
    let (mut text, mut heading, mut sessions) = (String::new(), String::new(), indexmap::IndexMap::new());
    for (number, code) in lines {
        let next = blame.ranges.get(blame.ranges.partition_point(|range| range.end <= number));
        let own = match next.filter(|range| range.start <= number) {
            Some(range) => {
                let session = sessions.insert_full(&range.path, &range.session_title).0 + 1;
                let lead = format!("[{session}] {} {} ", range.prompt_id, range.time_text);
                line([(YELLOW, &*lead), (BOLD, &range.prompt)])
            }
            None if code.trim().is_empty() && !heading.is_empty() => heading.clone(),
            None => line([(DIM, "unknown")]),
        };
        if own != heading {
            text += &own;
            heading = own;
        }
        text += &line([(DIM, &*format!("{:>6}  ", number + 1)), (PLAIN, &code.replace('\t', "    "))]);
    }
    for (number, (path, title)) in (1..).zip(sessions) {
        text += &format!(
            "\n{}{DIM}{}{DIM:#}\n",
            line([(YELLOW, &*format!("[{number}] ")), (PLAIN, title)]),
            one_line(path.chars(), 4096)
        );
    }
    text
}

pub fn facts(info: &Info) -> String {
    info.facts.iter().map(|(name, text)| format!("{DIM}{name:10}{DIM:#} {text}\n")).collect()
}

pub fn job(job: &Job) -> String {
    let ending = job.ending.as_deref().unwrap_or("running");
    line([(DIM, &*format!("{}  ", job.id)), (PLAIN, &job.command), (DIM, &format!("  {ending}"))])
}

/// A question is shown whole, since it is answered from here.
pub fn status(status: &ProjectStatus) -> String {
    let indented =
        |text: &str| text.lines().map(|line| format!("  {}\n", crate::text::printable(line))).collect::<String>();
    let session = |SessionStatus { session, detail, questions, jobs }: &SessionStatus| {
        let standing = session.standing.as_ref().map(|words| format!("({words}) ")).unwrap_or_default();
        let place = session.place.as_ref().map(|place| format!("  {place}")).unwrap_or_default();
        let lead = format!("{} {:>4}  ", session.id, session.age);
        let mut text = line([(DIM, &*lead), (YELLOW, &standing), (BOLD, &session.title), (DIM, &place)]);
        match questions.first() {
            Some(question) => {
                text += &indented(&question.text());
                text.extend(
                    (1..).zip(&question.options).map(|(number, option)| indented(&format!("{number}. {option}"))),
                );
                text +=
                    &format!("  {DIM}pitree answer NUMBER --session {}{DIM:#}\n", one_line(session.id.chars(), 100));
            }
            None => text.extend(detail.iter().map(|detail| line([(DIM, &*format!("  {detail}"))]))),
        }
        text + &indented_jobs(jobs)
    };
    match &status.sessions[..] {
        [] => "Nothing runs, waits, has failed or is unreviewed.\n".into(),
        sessions => sessions.iter().map(session).collect(),
    }
}

fn indented_jobs(jobs: &[Job]) -> String {
    jobs.iter().map(|it| format!("  job {}", job(it))).collect()
}

pub fn listing(listing: &Listing, is_of_archive: bool) -> String {
    // Ids start with the time, so sessions made close together differ only further in.
    let mut ids: Vec<&str> = listing.sessions.iter().map(|it| &*it.id).collect();
    ids.sort_unstable();
    let shared = |pair: &[&str]| pair[0].chars().zip(pair[1].chars()).take_while(|(a, b)| a == b).count();
    let width = ids.windows(2).map(shared).max().map_or(0, |shared| shared + 1).clamp(13, 36);
    let session = |it: &Listed| {
        let lead = format!("{:width$.width$} {:>4} {:>5}  {}", it.id, it.age, it.message_count, it.prefix);
        let marks = [(it.pinned, "(pinned) "), (it.archived.filter(|_| !is_of_archive), "(archived) ")];
        let marks: String = marks.iter().filter_map(|(is_set, mark)| is_set.map(|_| *mark)).collect();
        let place = it.place.as_ref().map(|place| format!("  {place}")).unwrap_or_default();
        let title = (if it.name.is_some() { YELLOW } else { PLAIN }, &*fit(&it.title, 80));
        let standing = it.standing.as_ref().map(|words| format!("({words}) ")).unwrap_or_default();
        line([(DIM, &*lead), (BLUE, &(marks + &standing)), title, (DIM, &place)])
    };
    match (listing.total, listing.archived) {
        (0, 1..) if !is_of_archive => "No sessions outside the archive. --archived lists that.\n".into(),
        (0, _) => "No sessions.\n".into(),
        _ => listing.sessions.iter().map(session).collect(),
    }
}

pub fn hits(found: &Hits, offset: usize) -> String {
    let of_session = |hits: &[Hit]| {
        let lines = hits
            .iter()
            .map(|it| line([(DIM, &*format!("  {} ", it.entry_id)), (BLUE, &spaced(&it.role)), (PLAIN, &it.snippet)]));
        let path = one_line(hits[0].path.chars(), 4096);
        let Hit { title, age, place, archived, .. } = &hits[0];
        let facts = [Some(&**age), archived.map(|_| "archived"), place.as_deref()];
        line([(BOLD, &**title), (DIM, &format!("  {}", Vec::from_iter(facts.into_iter().flatten()).join(" · ")))])
            + &format!("{DIM}{path}{DIM:#}\n")
            + &lines.collect::<String>()
    };
    let mut sessions: Vec<String> = found.hits.chunk_by(|a, b| a.path == b.path).map(of_session).collect();
    sessions.extend(
        found.more.then(|| format!("There are more hits. --offset {} gives the next.\n", offset + found.hits.len())),
    );
    match (sessions.is_empty(), offset) {
        (true, 0) => "Nothing was found.\n".into(),
        (true, _) => "There are no more hits.\n".into(),
        _ => sessions.join("\n"),
    }
}

pub fn context(view: &ContextView) -> String {
    let item = |it: &ContextItem| {
        let id = it.entry_id.as_ref().map(ToString::to_string).unwrap_or_default();
        let lead = format!("{id:8} {:>5} {} ", it.tokens_text, if it.would_summarize { "Σ" } else { " " });
        line([(DIM, &*lead), (BLUE, &spaced(&it.role)), (YELLOW, context_status(it.context)), (PLAIN, &it.text)])
    };
    let legend = if view.items.iter().any(|it| it.would_summarize) { "Σ " } else { "" };
    format!("{}\n{}{legend}{}\n", view.bar, view.items.iter().map(item).collect::<String>(), view.compaction)
}

pub fn comparison(comparison: &Comparison) -> String {
    let diff = crate::session::transcript::line_diff(&comparison.left.markdown, &comparison.right.markdown);
    let change = |change: similar::Change<&str>| {
        let style = match change.tag() {
            similar::ChangeTag::Delete => AnsiColor::Red.on_default(),
            similar::ChangeTag::Insert => AnsiColor::Green.on_default(),
            similar::ChangeTag::Equal => PLAIN,
        };
        format!("{style}{} {}{style:#}\n", change.tag(), change.value().trim_end())
    };
    diff.iter_all_changes().map(change).collect()
}

pub fn models(models: &Models) -> String {
    let model = |it: &ModelChoice| {
        let name = format!("{} {}/{}", if it.current { "●" } else { " " }, it.provider, it.model_id);
        line([(PLAIN, &*name), (DIM, &format!("  {}", it.detail))])
    };
    models.models.iter().map(model).collect()
}

pub fn exported(exported: &Exported) -> String {
    let places = exported
        .redacted
        .iter()
        .map(|it| line([(DIM, &*format!("  {} ", it.entry_id)), (PLAIN, &format!("{} in {}", it.kind, it.place))]));
    format!(
        "{}\n{}",
        crate::text::printable(&exported.message),
        String::from_iter(indexmap::IndexSet::<_>::from_iter(places))
    )
}

pub fn secrets(list: &SecretList) -> String {
    let values = list.values.iter().map(|it| line([(DIM, &*format!("{}  ", it.id)), (PLAIN, &it.text)]));
    format!("{}\n{}", list.message, values.collect::<String>())
}

pub fn repaired(repaired: &Repaired) -> String {
    let problems =
        repaired.mended.iter().map(|it| line([(DIM, &*format!("line {}: ", it.line)), (PLAIN, &it.message)]));
    let (count, path) =
        (counted(repaired.mended.len(), "problem", "problems"), repaired.info.path.as_deref().unwrap_or_default());
    format!(
        "{}Mended {count}. The original is unchanged; the copy is\n{}\n",
        problems.collect::<String>(),
        one_line(path.chars(), 4096)
    )
}
