//! Reads a shell line as the simple commands that it joins, if that is all it does.

use tree_sitter::{Node, Parser};

/// A longer line always asks.
const MAX_BYTES: usize = 10_000;

/// They write no file.
const HARMLESS_REDIRECTIONS: [&str; 9] =
    ["2>&1", ">&2", "1>&2", ">/dev/null", "> /dev/null", "2>/dev/null", "2> /dev/null", "&>/dev/null", "&> /dev/null"];

/// Each command's words, as they are spelled. `None` for a line with a substitution, a variable, a redirection to a
/// file, a background job or any other syntax.
pub fn commands_of(text: &str) -> Option<Vec<Vec<&str>>> {
    // The parser and the shell differ on which of these separate words.
    let is_odd = |c: char| (c.is_control() || c.is_whitespace()) && !matches!(c, ' ' | '\t' | '\n');
    if text.len() > MAX_BYTES || text.contains(is_odd) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
    let (mut commands, mut ahead, mut read_to) = (Vec::new(), vec![tree.root_node()], 0);
    while let Some(node) = ahead.pop() {
        let separators: &[char] = match node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" => {
                ahead.extend(children(node).into_iter().rev());
                continue;
            }
            "command" => {
                commands.push(words_of(node, text)?);
                &[' ', '\t', '\n']
            }
            "file_redirect" if HARMLESS_REDIRECTIONS.contains(&&text[node.byte_range()]) => &[' ', '\t'],
            "&&" | "||" | "|" | ";" => &[' ', '\t'],
            _ => return None,
        };
        text.get(read_to..node.start_byte()).filter(|gap| gap.trim_matches(separators).is_empty())?;
        read_to = node.end_byte();
    }
    (read_to == text.len() && !commands.is_empty()).then_some(commands)
}

/// A word of such a command as the program gets it, but for its patterns.
pub fn unquoted(word: &str) -> String {
    let (mut plain, mut quote, mut letters) = (String::new(), None, word.chars().peekable());
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, '"' | '\'') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (Some('"'), '\\') if letters.next_if_eq(&'\n').is_some() => {}
            (Some('"'), '\\') => plain.push(letters.next_if(|next| matches!(next, '"' | '\\')).unwrap_or(letter)),
            _ => plain.push(letter),
        }
    }
    plain
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn words_of<'a>(command: Node, text: &'a str) -> Option<Vec<&'a str>> {
    let (mut words, mut read_to) = (Vec::new(), command.start_byte());
    for word in children(command) {
        let gap = text.get(read_to..word.start_byte())?;
        let is_separate = gap.trim_matches([' ', '\t']).is_empty() && gap.is_empty() == words.is_empty();
        words.push(text.get(word.byte_range()).filter(|_| is_separate && is_literal(word, text))?);
        read_to = word.end_byte();
    }
    Some(words)
}

fn is_literal(node: Node, text: &str) -> bool {
    let spelled = &text[node.byte_range()];
    match node.kind() {
        "command_name" | "concatenation" => children(node).into_iter().all(|part| is_literal(part, text)),
        "word" | "number" => !spelled.contains(|c: char| c.is_whitespace() || "$`\\<>(){}&|;'\"".contains(c)),
        "string" => !spelled.contains(['$', '`']),
        "raw_string" => true,
        _ => false,
    }
}
