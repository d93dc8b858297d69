//! Fails when protocol.md or the extension's types differ from the Rust types. `UPDATE=1 cargo test` rewrites them.

use std::{collections::BTreeMap, fmt::Write, fs, path::Path};

use ts_rs::{Config, TS, TypeVisitor};

use super::*;

struct Declarations(Config, BTreeMap<String, String>);

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if T::output_path().is_some() && !self.1.contains_key(&T::ident(&self.0)) {
            let declaration = format!("{}export {}", T::docs().unwrap_or_default(), T::decl(&self.0));
            self.1.insert(T::ident(&self.0), declaration);
            T::visit_dependencies(self);
        }
    }
}

/// ts-rs gives each comment three lines and breaks lines only for them.
fn tidy(declaration: &str) -> String {
    let comments = regex::Regex::new(r"(?s)\s*/\*\*(.*?)\*/\s*").unwrap();
    let text = comments.replace_all(declaration, |found: &regex::Captures| {
        format!(
            "\n  /** {} */\n  ",
            found[1].split_whitespace().filter(|word| *word != "*").collect::<Vec<_>>().join(" ")
        )
    });
    text.trim().replace("\n  export", "\nexport").replace(", }", " }")
}

fn typescript() -> String {
    let mut types = Declarations(Config::new().with_large_int("number"), BTreeMap::new());
    let mut table = String::from("export interface Requests {\n");
    macro_rules! declare {
        ($($name:literal $operation:ident($params:ty) -> $result:ty, $title:literal;)*) => {$(
            types.visit::<$params>();
            types.visit::<$result>();
            let (params, result) = (<$params>::name(&types.0), <$result>::name(&types.0));
            writeln!(table, "  \"{}\": {{ params: {params}, result: {result} }};", $name).unwrap();
        )*};
    }
    requests!(declare);
    types.visit::<DidChange>();
    types.visit::<EventParams>();
    types.visit::<FoundSession>();
    types.visit::<InputParams>();
    types.visit::<ChooseParams>();
    types.visit::<ModifiedParams>();
    types.visit::<ErrorData>();
    types.visit::<ServerFeatures>();
    types.visit::<ClientFeatures>();
    types.visit::<crate::config::Options>();
    types.1.values().map(|it| tidy(it)).fold(table + "}\n", |all, next| all + "\n" + &next + "\n")
}

/// The same types as LuaCATS. Of one that is no plain table, only the alternatives of a text are kept.
fn lua_types() -> String {
    let replace = |text: &str, pattern, by| regex::Regex::new(pattern).unwrap().replace_all(text, by).into_owned();
    let mut text = replace(&typescript(), r"(?s)\s*/\*\*.*?\*/\s*", " ");
    for (pattern, by) in [
        (r"Record<[^>]*>", "table"),
        (r"Array<([^>]*)>", "$1[]"),
        (r"\bunknown\b([^\x22])", "any$1"),
        (r"\b[A-Z]\w*", "pitree.$0"),
        (r"\[string, string\]", "string[]"),
    ] {
        text = replace(&text, pattern, by);
    }
    let declaration = regex::Regex::new(r"export type (\S+) = ([^;]*);").unwrap();
    let in_lua = |found: regex::Captures| match found[2].strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
        _ if found[1].ends_with(".Options") || found[2].contains('&') => String::new(),
        Some(fields) => fields.split(',').fold(format!("\n---@class {}\n", &found[1]), |all, field| {
            format!("{all}---@field {}\n", field.trim().replacen(':', "", 1).replace(" number", " integer"))
        }),
        None => format!("\n---@alias {} {}\n", &found[1], &found[2]),
    };
    declaration.captures_iter(&text).map(in_lua).collect()
}

#[test]
fn the_plugins_types_are_current() {
    check("editors/nvim/lua/pitree/wire.lua", |_| {
        format!("---@meta\n--- Generated from server/api by `UPDATE=1 cargo test`.\n{}", lua_types())
    });
}

fn check(file: &str, make: impl FnOnce(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let stored = fs::read_to_string(&path).unwrap_or_default();
    let wanted = make(&stored);
    if option_env!("UPDATE").is_some() {
        fs::write(&path, &wanted).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == wanted, "{file} is stale: run `UPDATE=1 cargo test`");
}

#[test]
fn the_extensions_types_are_current() {
    check("editors/vscode/src/wire.ts", |_| {
        format!("// Generated from server/api by `UPDATE=1 cargo test`.\n\n{}", typescript())
    });
}

#[test]
fn the_protocol_page_has_every_request_and_type() {
    check("protocol.md", |page| {
        let (prose, _) = page.split_once("```ts\n").unwrap();
        macro_rules! described {
            ($($name:literal $operation:ident($params:ty) -> $result:ty, $title:literal;)*) => {
                $(assert!(prose.contains(concat!("`", $name, "`")), "protocol.md does not describe {}", $name);)*
            };
        }
        requests!(described);
        format!("{prose}```ts\n{}```\n", typescript())
    });
}
