//! A process that holds the mounts by which a copy appears at the project's own path. The attempt's Pi and its commands
//! join them, so that all see the same overlays.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use crate::{
    agent::sandbox::ViewPrograms,
    config::{CopyView, WorkCopy},
    error::{Error, ErrorKind, Result},
    git::copy_without_objects,
    text::one_line,
};

/// The process ends with its input, so also if this one is killed.
pub struct ViewHolder(Child);

impl ViewHolder {
    /// What is written to the `overlaid` folders and those of git goes to `layers`. It blocks.
    pub fn start(
        programs: &ViewPrograms,
        copy: &WorkCopy,
        mut overlaid: Vec<PathBuf>,
        git_folders: Vec<PathBuf>,
        layers: &Path,
    ) -> Result<(Self, CopyView)> {
        let failed = Error::io("run", &programs.bubblewrap);
        let mut command = Command::new(&programs.bubblewrap);
        command.args(["--unshare-user", "--dev-bind", "/", "/", "--bind"]).arg(&copy.folder).arg(&copy.original);
        for (number, folder) in git_folders.iter().enumerate() {
            let own = layers.join(format!("git-{number}"));
            overlaid.extend(copy_without_objects(folder, &own).map_err(Error::io("write", &own))?);
            command.arg("--bind").arg(own).arg(folder);
        }
        for (number, folder) in overlaid.iter().enumerate() {
            let [upper, work] = ["upper", "work"].map(|name| layers.join(format!("{name}-{number}")));
            fs::create_dir_all(&upper).and_then(|()| fs::create_dir(&work)).map_err(Error::io("create", layers))?;
            command.arg("--overlay-src").arg(folder).arg("--overlay").args([&upper, &work, folder]);
        }
        // In a session of its own, so that Ctrl-C in a terminal does not end it before its attempt.
        command.args(["--new-session", "/bin/sh", "-c", "echo $$; read -r line"]).env_clear().current_dir("/");
        let mut holder =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failed)?);
        let (mut line, mut complaint) = (String::new(), String::new());
        BufReader::new(holder.0.stdout.take().ok_or_else(Error::bug)?).read_line(&mut line).map_err(failed)?;
        let Ok(process) = line.trim().parse() else {
            holder.0.stderr.take().ok_or_else(Error::bug)?.read_to_string(&mut complaint).map_err(failed)?;
            let said = one_line(complaint.chars(), 300);
            return Err(
                ErrorKind::Config.because(format!("The sandbox cannot be used: bubblewrap fails here ({said})."))
            );
        };
        overlaid.retain(|folder| !git_folders.iter().any(|outer| folder.starts_with(outer)));
        overlaid.extend(git_folders);
        Ok((holder, CopyView { process, nsenter: programs.nsenter.clone(), overlaid }))
    }
}

impl Drop for ViewHolder {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}
