//! pitree's own slash commands.

pub struct OwnCommand {
    pub name: &'static str,
    /// What may follow it. Nothing may if this is empty.
    pub hint: &'static str,
    pub description: &'static str,
}

const fn command(name: &'static str, hint: &'static str, description: &'static str) -> OwnCommand {
    OwnCommand { name, hint, description }
}

/// As in Pi, no command of the user's takes the place of these.
pub const SHARED_WITH_PI: &[OwnCommand] = &[
    command("model", "[name]", "Choose the model"),
    command("thinking", "[level]", "Choose the thinking level"),
    command("new", "[name]", "Start a session"),
    command("resume", "[id or path]", "Pick a session"),
    command("name", "[name]", "Name this session"),
    command("session", "", "File, tokens and cost"),
    command("tree", "", "Go to the tree"),
    command("fork", "", "New session from a prompt"),
    command("clone", "", "Copy the active branch"),
    command("compact", "[instructions]", "Summarise old context"),
    command("copy", "", "Copy the last reply"),
    command("export", "[path]", "Write HTML, Markdown or JSONL"),
    command("secrets", "", "See and change what an export redacts"),
    command("share", "", "Upload as a secret gist"),
    command("reload", "", "Load Pi's extensions again"),
    command("hotkeys", "", "The prompt's keys"),
];

/// A template or an extension of the same name goes first.
pub const ONLY_OURS: &[OwnCommand] = &[
    command("try", "[prompt]", "Try a prompt, or the last one, several ways at once"),
    command("attempts", "", "The attempts, side by side"),
    command("search", "[words]", "Search all sessions"),
    command("autoname", "[model]", "Ask the model to name this session"),
    command("pin", "", "Pin or unpin this session"),
    command("archive", "", "Archive this session, or bring it back"),
    command("history", "", "Search earlier prompts"),
    command("context", "", "What the model sees"),
    command("changes", "", "The last turn's changes to the files"),
    command("review", "", "The changes to keep or undo"),
    command("commit", "", "Commit all that is kept"),
    command("undo", "", "Undo the last thing that was done to the files"),
    command("redo", "", "Do it again"),
    command("compare", "", "Compare two branches"),
    command("approvals", "", "The commands that are always allowed"),
    command("answer", "", "Answer the run's question"),
    command("waiting", "", "Go to the session that waits"),
    command("running", "", "The sessions that run"),
    command("leave", "", "Let the run go on to its end with no editor"),
    command("background", "", "Send the running command to the background"),
    command("jobs", "", "Read or stop the commands in the background"),
];

pub fn find(commands: &'static [OwnCommand], name: &str) -> Option<&'static OwnCommand> {
    commands.iter().find(|command| command.name == name)
}

/// Why one of Pi's commands does nothing here.
pub fn refusal(name: &str) -> Option<String> {
    match name {
        "import" => Some("Use /resume with the file's path.".into()),
        "quit" => Some("There is nothing to quit: close the panel or the editor.".into()),
        "login" | "logout" | "settings" | "scoped-models" | "trust" | "bug" | "changelog" | "debug" => {
            Some(format!("/{name} works only in Pi's terminal. Run `pi` there; what you change counts here too."))
        }
        _ => None,
    }
}
