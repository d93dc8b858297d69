//! Whether the user has a Pi that the engine can work with.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::process::Command;

use crate::{
    config::Config,
    error::{Error, ErrorKind, Result},
    text::one_line,
};

/// The oldest Pi that the engine was tested with.
const OLDEST: [u64; 3] = [1, 10, 0];
const PATIENCE: Duration = Duration::from_secs(60);

pub fn program(config: &Config) -> Result<PathBuf> {
    config.env.pi().ok_or_else(|| {
        let given = config.env.options.pi_path.as_deref();
        let why = given.map_or("`pi` is not on PATH".into(), |it| format!("{it} was not found"));
        ErrorKind::Engine.because(format!(
            "The Pi engine cannot start: {why}. Install it (npm install -g @earendil-works/pi-coding-agent), \
             or choose the built-in engine."
        ))
    })
}

/// Why the program cannot be used, if so.
pub async fn fault_of(program: &Path) -> Option<String> {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = match tokio::time::timeout(PATIENCE, output).await {
        Ok(Ok(output)) => output,
        Ok(Err(cause)) => return Some(Error::io("start", program)(cause).message),
        Err(_) => return Some(format!("`{} --version` gave no answer within a minute", program.display())),
    };
    // Node may warn on stderr, and some releases print the version there.
    let said = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).join("\n");
    let numbers = |line: &str| line.trim().split(['.', '-', ' ']).map_while(|it| it.parse().ok()).collect::<Vec<u64>>();
    let version = said.lines().map(numbers).find(|numbers| numbers.len() >= 3);
    if output.status.success() && version.is_some_and(|version| version[..] >= OLDEST[..]) {
        return None;
    }
    let (program, oldest) = (program.display(), OLDEST.map(|it| it.to_string()).join("."));
    Some(format!("Pi must be {oldest} or newer, and `{program} --version` says: {}", one_line(said.chars(), 300)))
}
