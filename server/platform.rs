//! Everything that differs between operating systems.

use std::{fs, io, path::Path, time::Duration};

pub use os::*;

/// Creates `path` and its missing parents, readable by the user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    private_dir_builder().recursive(true).create(path)
}

/// Fails if it exists.
pub fn create_private_file(path: &Path) -> io::Result<fs::File> {
    private_file_options().write(true).create_new(true).open(path)
}

/// A child and all that it started. Dropping it kills them, unless they were released.
pub struct ProcessGroup(Option<u32>);

impl ProcessGroup {
    pub fn spawn(command: &mut tokio::process::Command) -> io::Result<(tokio::process::Child, Self)> {
        lead_group(command);
        let child = command.spawn()?;
        let group = Self(child.id());
        Ok((child, group))
    }

    /// Lets background jobs of a command that ended by itself go on.
    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            kill_group(leader);
        }
    }
}

#[cfg(unix)]
mod os {
    use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};

    use tokio::signal::unix::{SignalKind, signal};

    use super::*;

    pub const HOME_VARIABLE: &str = "HOME";
    pub const CACHE_VARIABLE: &str = "XDG_CACHE_HOME";
    pub const CACHE_IN_HOME: &str = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    pub const DATA_VARIABLE: &str = "XDG_DATA_HOME";
    pub const DATA_IN_HOME: &str =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    pub const SHELLS: &[&str] = &["/bin/bash", "bash", "/bin/sh"];

    pub fn read_at(file: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.read_at(buffer, offset)
    }

    /// The permission bits.
    pub fn mode_of(file: &fs::Metadata) -> u32 {
        file.mode() & 0o7777
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    pub fn create_link(target: &str, path: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, path)
    }

    /// When anything about the file last changed, which no program can set back, and a number for the file itself.
    pub fn last_change(file: &fs::Metadata) -> (Duration, u64) {
        (Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32), file.ino())
    }

    pub(super) fn private_file_options() -> fs::OpenOptions {
        let mut options = fs::File::options();
        options.mode(0o600);
        options
    }

    /// Makes a new or renamed file's name survive a power cut.
    pub fn sync_dir(path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_all()
    }

    /// Resolves when the process is asked to end.
    pub async fn interrupted() -> io::Result<()> {
        let (mut term, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        tokio::select! {
            result = tokio::signal::ctrl_c() => result,
            _ = term.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
        }
    }

    pub(super) fn private_dir_builder() -> fs::DirBuilder {
        let mut builder = fs::DirBuilder::new();
        builder.mode(0o700);
        builder
    }

    pub(super) fn lead_group(command: &mut tokio::process::Command) {
        // A session of its own also detaches it from the editor's terminal, where a password prompt would hang it.
        // SAFETY: setsid is async-signal-safe and touches no memory.
        unsafe { command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }) };
    }

    pub(super) fn kill_group(leader: u32) {
        // SAFETY: a plain system call on a group that we started.
        unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
    }
}

#[cfg(windows)]
mod os {
    use std::{os::windows::fs::FileExt, process::Stdio};

    use super::*;

    pub const HOME_VARIABLE: &str = "USERPROFILE";
    pub const CACHE_VARIABLE: &str = "LOCALAPPDATA";
    pub const CACHE_IN_HOME: &str = "AppData/Local";
    pub const DATA_VARIABLE: &str = "APPDATA";
    pub const DATA_IN_HOME: &str = "AppData/Roaming";
    pub const SHELLS: &[&str] = &["C:/Program Files/Git/bin/bash.exe", "bash"];

    pub fn read_at(file: &fs::File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        file.seek_read(buffer, offset)
    }

    pub fn mode_of(file: &fs::Metadata) -> u32 {
        if file.permissions().readonly() { 0o444 } else { 0o644 }
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        fs::set_permissions(path, permissions)
    }

    pub fn create_link(target: &str, path: &Path) -> io::Result<()> {
        match path.with_file_name("").join(target).is_dir() {
            true => std::os::windows::fs::symlink_dir(target, path),
            false => std::os::windows::fs::symlink_file(target, path),
        }
    }

    pub fn last_change(file: &fs::Metadata) -> (Duration, u64) {
        let since_epoch =
            |time: io::Result<std::time::SystemTime>| time.ok()?.duration_since(std::time::UNIX_EPOCH).ok();
        (
            since_epoch(file.modified()).unwrap_or_default(),
            since_epoch(file.created()).unwrap_or_default().as_nanos() as u64,
        )
    }

    pub(super) fn private_file_options() -> fs::OpenOptions {
        fs::File::options()
    }

    /// Windows has no call that syncs a folder.
    pub fn sync_dir(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub async fn interrupted() -> io::Result<()> {
        tokio::signal::ctrl_c().await
    }

    pub(super) fn private_dir_builder() -> fs::DirBuilder {
        fs::DirBuilder::new()
    }

    pub(super) fn lead_group(command: &mut tokio::process::Command) {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        command.creation_flags(CREATE_NO_WINDOW);
    }

    pub(super) fn kill_group(leader: u32) {
        let mut kill = std::process::Command::new("taskkill");
        let _ =
            kill.args(["/F", "/T", "/PID", &leader.to_string()]).stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
}
