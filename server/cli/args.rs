//! The command line's grammar.

use std::ffi::OsString;

use clap::{Args, Parser, Subcommand};

use super::{attempts::AttemptCommand, running::RunningCommand, session_commands::SessionCommand};
use crate::{
    api::{Conflicts, Sort},
    config::{EngineChoice, Options, ThinkingLevel},
    export::Format,
    session::{EntryId, rows::Filter},
    workspace::{Selection, Start},
};

const EXAMPLES: &str = "\
Examples:
  pitree tree                      Draw this folder's latest session
  pitree list --all auth           List every project's sessions that mention auth
  pitree search '\"rate limit\"'     Find a phrase on any branch of any session
  pitree -c -p 'Now add a test'    Run one more turn in the latest session
  pitree goto 1574bddb --files     Take the conversation and the files to that entry
  pitree try --count 3 'Fix it'    Make three attempts at once, each on its own copy
  pitree status                    See what runs, waits or has unreviewed changes
  pitree restore 1574bddb          Bring the files back to that entry
  pitree blame app.py -L 10,20     See which prompts wrote those lines
  pitree export -r notes.md        Pick a session and export its active branch
  pitree --stdio                   Serve an editor";

/// Pi's conversation trees, in your editor and your terminal.
#[derive(Parser)]
#[command(name = "pitree", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Serve an editor over stdin and stdout
    #[arg(long, conflicts_with = "print")]
    pub stdio: bool,
    /// Run one turn and print the answer. @FILE attaches a file. Tools run without asking
    #[arg(short, long, value_name = "PROMPT", allow_hyphen_values = true)]
    pub print: Vec<String>,
    /// For -p: give the prompt to the session's run at its next step, rather than after it
    #[arg(long, requires = "print", conflicts_with_all = ["fork", "no_session"])]
    pub steer: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten, next_help_heading = "Session")]
    pub select: Select,
    #[command(flatten, next_help_heading = "Running")]
    running: Running,
}

#[derive(Args)]
pub struct Select {
    /// The latest session, or a new one if there is none
    #[arg(short, long = "continue", global = true, conflicts_with_all = ["resume", "session", "fork", "no_session"])]
    continue_latest: bool,
    /// Pick a session
    #[arg(short, long, global = true, conflicts_with_all = ["session", "fork", "no_session"])]
    resume: bool,
    /// A session's file, or the start of its id
    #[arg(long, global = true, value_name = "PATH|ID", conflicts_with_all = ["fork", "no_session"])]
    pub session: Option<String>,
    /// A new session here, copied from that one's whole tree
    #[arg(long, global = true, value_name = "PATH|ID", conflicts_with = "no_session")]
    pub fork: Option<String>,
    /// A session that is never saved
    #[arg(long, global = true)]
    no_session: bool,
    /// Name the session
    #[arg(short, long, global = true)]
    name: Option<String>,
    /// Where sessions are kept
    #[arg(long, global = true, value_name = "DIR")]
    session_dir: Option<String>,
}

#[derive(Args)]
struct Running {
    /// provider/id, or a part of an id
    #[arg(long, global = true)]
    model: Option<String>,
    /// For -p: off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", requires = "print")]
    thinking: Option<ThinkingLevel>,
    /// For -p: only these tools, as in read,bash; or +NAME and -NAME
    #[arg(short, long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true, requires = "print")]
    tools: Option<Vec<String>>,
    /// Confine commands, and ask about all else that reaches outside the project
    #[arg(long, global = true)]
    sandbox: bool,
    /// Who runs turns [default: auto]
    #[arg(long, global = true)]
    engine: Option<EngineChoice>,
    /// Trust the project's .pi settings and skills
    #[arg(long, global = true, conflicts_with = "no_approve")]
    approve: bool,
    /// Do not trust them, whatever Pi has saved
    #[arg(long, global = true)]
    no_approve: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Draw a session's tree
    Tree {
        /// Only rows that hold all of these words
        query: Vec<String>,
        /// One row for each turn, with what it changed
        #[arg(long)]
        turns: bool,
        /// Also the hidden branches
        #[arg(long)]
        hidden: bool,
        #[arg(long)]
        filter: Option<Filter>,
        #[arg(long)]
        offset: Option<usize>,
        #[arg(long)]
        limit: Option<usize>,
    },
    /// List sessions
    List {
        /// Words, "phrases" or re:PATTERN
        query: Vec<String>,
        #[command(flatten)]
        scope: ScopeArguments,
        /// Only the archived ones
        #[arg(long)]
        archived: bool,
        /// With --json, also those from before the project was moved
        #[arg(long)]
        moved: bool,
        /// Only those with a name
        #[arg(long)]
        named: bool,
        #[arg(long)]
        sort: Option<Sort>,
        #[arg(long)]
        limit: Option<usize>,
    },
    /// Show a session's file, model, tokens and cost
    Info {
        /// Also start Pi, if it would run the session, to see whether it has the model
        #[arg(long)]
        check: bool,
    },
    /// Show or change what the model sees
    Context {
        /// Leave this entry out
        #[arg(long, value_name = "ENTRY", group = "edit")]
        omit: Option<String>,
        /// Let the model see TEXT instead of this entry
        #[arg(long, num_args = 2, value_names = ["ENTRY", "TEXT"], group = "edit")]
        replace: Vec<String>,
        /// Let the model see the original again
        #[arg(long, value_name = "ENTRY", group = "edit")]
        restore: Option<String>,
    },
    /// Search every branch of every session
    Search {
        /// Words, "phrases" or re:PATTERN
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        scope: ScopeArguments,
        /// Pass over so many hits
        #[arg(long)]
        offset: Option<usize>,
        /// [default: 100]
        #[arg(long)]
        limit: Option<usize>,
    },
    #[command(flatten)]
    OfSession(SessionCommand),
    #[command(flatten)]
    OfRunning(RunningCommand),
    #[command(flatten)]
    OfAttempts(AttemptCommand),
    /// Compare two branches, given an entry of each
    Compare {
        left: String,
        /// [default: the position]
        right: Option<String>,
    },
    /// Print what a turn changed, or all from one entry to another, as a patch for git apply
    Diff {
        /// [default: the position]
        entry: Option<String>,
        to: Option<String>,
    },
    /// Show which prompt wrote each line of a file
    Blame {
        file: String,
        /// Only lines A to B, counted from 1
        #[arg(short = 'L', value_name = "A,B", value_parser = super::blame::parse_lines)]
        lines: Option<std::ops::RangeInclusive<usize>>,
        /// Look at the sessions of every folder and worktree of the git repository
        #[arg(long)]
        repository: bool,
    },
    /// Bring the project's files to an entry, and keep your own edits
    Restore(RestoreArguments),
    /// Take one turn's changes out of the files, and leave those of later turns
    Revert(TurnArguments),
    /// Put the changes of one turn, as of another branch, into the files
    Apply(TurnArguments),
    /// List the changes that are neither kept nor undone
    Pending,
    /// Keep a turn's pending changes
    Keep(ReviewArguments),
    /// Take a turn's pending changes back
    Undo {
        #[command(flatten)]
        review: ReviewArguments,
        /// Take back the last thing that was done to the files instead: a turn, a restore or an undo
        #[arg(long, conflicts_with_all = ["entry", "path", "all"])]
        last: bool,
        /// What to do with edits of yours that cannot be merged [default: write nothing]
        #[arg(long, requires = "last")]
        conflicts: Option<crate::api::Conflicts>,
        /// Also take back what someone else may have changed
        #[arg(long)]
        yes: bool,
    },
    /// Take the last undo back
    Redo {
        /// What to do with edits of yours that cannot be merged [default: write nothing]
        #[arg(long)]
        conflicts: Option<crate::api::Conflicts>,
    },
    /// Put a note on lines, which the next prompt sends
    Comment(super::commit::CommentArguments),
    /// Commit what turns changed, and nothing else
    Commit(super::commit::CommitArguments),
    /// Take one of the hunks in which two entries' files differ into the file
    TakeHunk {
        /// The entry that has the lines that you want
        from: String,
        other: String,
        file: String,
        /// A line of the hunk in the file at FROM
        line: usize,
    },
    /// List the commands and tools that are always allowed in this folder
    Approvals {
        /// Remove a rule, as it is listed
        #[arg(long, value_name = "RULE")]
        remove: Option<String>,
    },
    /// Take an extra checkpoint of this folder
    Checkpoint {
        /// Free space instead
        #[arg(long)]
        prune: bool,
    },
    /// Give turns in terminal Pi checkpoints
    #[group(required = true, multiple = false)]
    PiExtension {
        #[arg(long)]
        install: bool,
        #[arg(long)]
        uninstall: bool,
        /// What the extension starts for each run
        #[arg(long, hide = true)]
        record: bool,
    },
    /// What an editor with no server of its own says when the user has saved a file
    #[command(hide = true)]
    Saved { file: std::path::PathBuf },
    /// What such an editor asks when it starts. Prints a line for the user if work here has outlived its editor
    #[command(hide = true)]
    Outlived,
    /// Summarise old context
    Compact {
        /// What the summary should dwell on
        instructions: Vec<String>,
        /// Keep all from this entry's turn on
        #[arg(long, value_name = "ENTRY")]
        keep_from: Option<EntryId>,
        /// Let this model write the summary; the session keeps its own
        #[arg(long, value_name = "MODEL")]
        summary_model: Option<String>,
        /// Only show what would be summarised and what kept
        #[arg(long)]
        dry_run: bool,
    },
    /// Write a session as HTML, Markdown or JSONL, with secrets redacted
    Export {
        /// A file, or - for the standard output
        path: Option<String>,
        /// [default: by the path's extension, or html]
        #[arg(long)]
        format: Option<Format>,
        #[arg(long)]
        no_redact: bool,
        /// Replace an existing file without asking
        #[arg(long)]
        force: bool,
    },
    /// List the values that an export redacts, masked
    Secrets {
        /// Keep this one in the project's exports, or redact it again
        #[arg(long, value_name = "ID")]
        keep: Option<String>,
        /// Redact another value too, which is asked for or read from the standard input
        #[arg(long)]
        add: bool,
    },
    /// Upload a session as a secret gist
    Share {
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Write a mended copy of a damaged session
    Repair { path: Option<String> },
    /// List the models that can be reached
    Models,
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct ScopeArguments {
    /// Of every folder and worktree of the git repository
    #[arg(long, conflicts_with = "all")]
    pub repository: bool,
    /// Of every project
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct RestoreArguments {
    #[arg(required_unless_present = "undo")]
    pub entry: Option<String>,
    /// Only these files and folders
    pub paths: Vec<String>,
    /// Take the session's last restore, revert or apply back
    #[arg(long, conflicts_with = "entry")]
    undo: bool,
    /// Make all files as they were there, whoever has changed them
    #[arg(long, conflicts_with = "undo")]
    pub exact: bool,
    #[command(flatten)]
    pub how: WritingArguments,
}

#[derive(Args)]
pub struct TurnArguments {
    /// Any entry of the turn
    pub entry: String,
    /// Only these files and folders
    pub paths: Vec<String>,
    #[command(flatten)]
    pub how: WritingArguments,
}

#[derive(Args)]
pub struct WritingArguments {
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// What to do with edits of yours that cannot be merged [default: write nothing]
    #[arg(long)]
    pub conflicts: Option<Conflicts>,
    /// Do not ask about another folder or git branch, or about what someone else may have changed
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct ReviewArguments {
    /// Any entry of the turn [default: the latest turn that changed files]
    pub entry: Option<String>,
    /// Only this file
    #[arg(long)]
    pub path: Option<String>,
    /// Those of every turn
    #[arg(long, conflicts_with = "entry")]
    pub all: bool,
}

impl Select {
    pub fn names_a_session(&self) -> bool {
        self.continue_latest || self.resume || self.session.is_some()
    }
}

impl Arguments {
    /// Ends the process if the usage is wrong.
    pub fn of(words: impl Iterator<Item = OsString>) -> Self {
        Self::parse_from(super::print::with_prompt_gathered(words.collect()))
    }

    pub fn options(&self) -> Options {
        let Running { model, engine, approve, no_approve, tools, sandbox, .. } = &self.running;
        Options {
            engine: *engine,
            sandbox: sandbox.then_some(true),
            model: model.clone(),
            tools: tools.as_ref().map(|names| {
                names.iter().map(|name| name.trim().into()).filter(|name: &String| !name.is_empty()).collect()
            }),
            // Nothing could ever go back to them.
            checkpoints: (self.select.no_session && !self.print.is_empty()).then_some(false),
            trust_project: (*approve || *no_approve).then_some(*approve),
            session_dir: self.select.session_dir.clone(),
            ..Options::default()
        }
    }

    pub fn selection(&self) -> Selection {
        let select = &self.select;
        let start =
            match (&select.session, &select.fork) {
                (Some(target), _) => Start::Session(target.clone()),
                (_, Some(target)) => Start::Fork(target.clone()),
                _ if select.no_session || matches!(self.command, Some(Command::Models)) => Start::Ephemeral,
                _ if select.resume => Start::Pick,
                _ if select.continue_latest && self.command.is_none() => Start::LatestOrNew,
                _ if matches!(self.command, Some(Command::Info { check: true })) => Start::LatestOrNew,
                _ if let Some(Command::OfAttempts(AttemptCommand::Try { from: None, new, .. })) = self.command => {
                    if new { Start::New } else { Start::LatestOrNew }
                }
                _ if !self.print.is_empty() && !self.steer => Start::New,
                _ => Start::Latest,
            };
        let runs = matches!(
            self.command,
            None | Some(Command::Compact { dry_run: false, .. } | Command::OfAttempts(AttemptCommand::Try { .. }))
        );
        Selection {
            start,
            name: select.name.clone(),
            switch_model: runs && self.running.model.is_some(),
            thinking: self.running.thinking,
        }
    }
}
