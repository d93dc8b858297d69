//! Small text helpers for stored text, which may hold anything.

use unicode_width::UnicodeWidthChar;

/// One line of at most `limit` characters, with no control or direction-changing characters.
pub fn one_line(chars: impl Iterator<Item = char>, limit: usize) -> String {
    let mut line = String::with_capacity(limit.min(256));
    let (mut count, mut gap) = (0, false);
    for c in chars {
        if c.is_whitespace() || is_unsafe(c) {
            gap = count > 0;
            continue;
        }
        if count >= limit {
            line.push('…');
            break;
        }
        if std::mem::take(&mut gap) {
            line.push(' ');
            count += 1;
        }
        line.push(c);
        count += 1;
    }
    line
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps lines and tabs; drops colour codes and whatever else could steer a terminal.
pub fn printable(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.chars().filter(|&c| c == '\n' || c == '\t' || !is_unsafe(c)).collect()
}

/// Cuts `text` to `width` terminal columns.
pub fn fit(text: &str, width: usize) -> String {
    let columns = |c: char| c.width().unwrap_or(0);
    if text.chars().map(columns).sum::<usize>() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let head = text.chars().take_while(|&c| {
        used += columns(c);
        used < width
    });
    head.chain(['…']).collect()
}

/// The first `bytes` of `text`, or a little less so as not to split a character.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// What a model types for a character that looks much the same.
pub fn plain_form(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        c if is_odd_space(c) => ' ',
        c => c,
    }
}

pub fn is_odd_space(c: char) -> bool {
    matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}')
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

pub fn bom_of(text: &str) -> &str {
    &text[..text.len() - without_bom(text).len()]
}

/// `1234` as `1.2k`.
pub fn short_count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..10_000 => format!("{:.1}k", count as f64 / 1e3),
        10_000..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// `2 entries`, `1 entry`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// The first few of `names`, and how many more there are.
pub fn some_of(names: &[&str]) -> String {
    const SHOWN: usize = 8;
    let shown = one_line(names[..names.len().min(SHOWN)].join(", ").chars(), 1000);
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.1 { format!("${cost:.3}") } else { format!("${cost:.2}") }
}

/// FNV-1a. Unlike the standard hasher it is the same in every release, which stored ids rely on.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// An error in which a server's whole page of HTML gives way to that page's title.
pub fn without_page(error: &str) -> String {
    let lower = error.to_ascii_lowercase();
    let Some(start) = ["<!doctype html", "<html"].iter().filter_map(|tag| lower.find(tag)).min() else {
        return error.to_owned();
    };
    let inside = |tag: &str| {
        let open = start + lower[start..].find(&format!("<{tag}"))?;
        let text = &error[open..].split_once('>')?.1;
        Some(format!(", \"{}\"", one_line(text.split('<').next()?.chars(), 120)))
    };
    format!("{}a web page{}.", &error[..start], inside("title").or_else(|| inside("h1")).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_in_an_error_gives_way_to_its_title() {
        let page = "502 <!DOCTYPE html><html><head><title>Bad\n gateway</title></head><body>Much more</body></html>";
        assert_eq!(without_page(page), "502 a web page, \"Bad gateway\".");
        assert_eq!(without_page("<html><h1 class=\"big\">Down</h1>"), "a web page, \"Down\".");
        assert_eq!(without_page("<html><p>Down"), "a web page.");
        assert_eq!(without_page("a < b"), "a < b");
    }
}
