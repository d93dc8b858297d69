//! Everything that differs between operating systems.

mod disks;
pub mod socket;
pub mod system_calls;
pub mod watch;

use std::{
    fs,
    io::{self, Write},
    path::Path,
    process::{Child, Stdio},
    time::{Duration, SystemTime},
};

pub use disks::{is_local, move_to_trash};
pub use os::*;

/// A file that changed this recently may change again without getting another time.
pub const CLOCK_TICK: Duration = Duration::from_millis(50);

/// Creates `path` and its missing parents, readable by the user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    private_dir_builder().recursive(true).create(path)
}

/// Fails if it exists.
pub fn create_private_file(path: &Path) -> io::Result<fs::File> {
    private_file_options().write(true).create_new(true).open(path)
}

/// The name in `folder` that `name` leads to.
pub fn name_on_disk(folder: &Path, name: &str) -> Option<String> {
    // Linux gives a name back as it was asked for.
    if !cfg!(target_os = "linux") && !folder.join(name).is_symlink() {
        return Some(dunce::canonicalize(folder.join(name)).ok()?.file_name()?.to_str()?.to_owned());
    }
    let names = fs::read_dir(folder).ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let folded = name.to_lowercase();
    names.filter(|other| other.to_lowercase() == folded).min_by_key(|other| other != name)
}

/// What a helper process does when this one dies, even by a kill, or when this is dropped without being revoked.
/// Windows has no such helper.
pub struct LastWill(Option<Child>);

impl LastWill {
    /// The helper holds the file's lock until it has written it, so [`Self::time_of_death`] cannot come too early.
    pub fn to_note_time(path: &Path) -> io::Result<Self> {
        let file = create_private_file(path)?;
        file.lock()?;
        run_at_end_of_input("echo", path, file.into()).map(Self)
    }

    pub fn to_remove(folder: &Path) -> io::Result<Self> {
        run_at_end_of_input(r#"command -p chmod -R u+rwX -- "$1"; command -p rm -rf -- "$1""#, folder, Stdio::null())
            .map(Self)
    }

    /// For a process that is known to have died.
    pub fn time_of_death(path: &Path) -> Option<SystemTime> {
        let file = fs::File::open(path).ok()?;
        file.lock().and_then(|()| file.metadata()).ok().filter(|written| written.len() > 0)?.modified().ok()
    }

    pub fn revoke(&mut self) {
        if let Some(mut input) = self.0.as_mut().and_then(|helper| helper.stdin.take()) {
            let _ = input.write_all(b"\n");
        }
    }
}

impl Drop for LastWill {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.as_mut().map(Child::wait);
    }
}

/// How a group is ended if this process dies.
pub enum Farewell {
    Kill,
    /// For a program that must end groups of its own.
    AskToEnd,
}

/// The disk clones it if it can. One that has gone or cannot be read is passed over.
pub fn copy_file(source: &Path, target: &Path) -> io::Result<()> {
    let Ok(modified) = fs::File::open(source).and_then(|file| file.metadata()?.modified()) else { return Ok(()) };
    fs::copy(source, target)?;
    // Build tools go by it.
    let _ = fs::File::open(target).and_then(|file| file.set_modified(modified));
    Ok(())
}

/// A child and all that it started. They end when this is dropped or this process dies, unless they were released.
pub struct ProcessGroup {
    leader: Option<u32>,
    will: LastWill,
}

impl ProcessGroup {
    /// `scratch` is a file or folder that only the group needs. It is removed if this process dies.
    pub fn spawn(
        command: &mut tokio::process::Command,
        farewell: Farewell,
        scratch: &Path,
    ) -> io::Result<(tokio::process::Child, Self)> {
        lead_group(command);
        let child = command.spawn()?;
        let mut group = Self { leader: child.id(), will: LastWill(None) };
        let signal = match farewell {
            Farewell::Kill => "KILL",
            Farewell::AskToEnd => "TERM",
        };
        if let Some(leader) = group.leader {
            let script = format!(r#"kill -s {signal} -- -{leader}; command -p rm -rf -- "$1""#);
            group.will = LastWill(run_at_end_of_input(&script, scratch, Stdio::null())?);
        }
        Ok((child, group))
    }

    /// Lets background jobs of a command that ended by itself go on.
    pub fn release(mut self) {
        self.leader = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.leader {
            kill_group(leader);
        }
        self.will.revoke();
    }
}

#[cfg(unix)]
mod os {
    use std::{
        os::unix::{
            fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt},
            process::CommandExt,
        },
        process::Command,
    };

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

    /// Whether it is a hard link.
    pub fn has_other_names(file: &fs::Metadata) -> bool {
        file.nlink() > 1
    }

    /// Whether any program has the file open.
    pub fn is_in_use(path: &Path) -> bool {
        let Ok(processes) = fs::read_dir("/proc") else {
            return Command::new("lsof").arg("-t").arg(path).output().is_ok_and(|found| !found.stdout.is_empty());
        };
        let open_files = processes.flatten().filter_map(|process| fs::read_dir(process.path().join("fd")).ok());
        open_files.flatten().flatten().any(|file| fs::read_link(file.path()).is_ok_and(|target| target == path))
    }

    /// In a group of its own, so that what ends this process does not end it too. `subject` is the script's `$1`.
    pub(super) fn run_at_end_of_input(script: &str, subject: &Path, output: Stdio) -> io::Result<Option<Child>> {
        let mut helper = Command::new("/bin/sh");
        helper.args(["-c", &format!("read -r revoked || {{ {script}; }}"), "sh"]).arg(subject);
        helper.env_clear().current_dir("/").process_group(0);
        helper.stdin(Stdio::piped()).stdout(output).stderr(Stdio::null()).spawn().map(Some)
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
        let mut term = signal(SignalKind::terminate())?;
        tokio::select! {
            result = tokio::signal::ctrl_c() => result,
            _ = term.recv() => Ok(()),
        }
    }

    /// Resolves when the terminal has gone. Once this is awaited, that no longer ends the process.
    pub async fn hung_up() -> io::Result<()> {
        signal(SignalKind::hangup())?.recv().await;
        Ok(())
    }

    /// Whoever reads this process's output sees its end, although the process stays.
    pub fn close_output() -> io::Result<()> {
        let nothing = fs::File::options().write(true).open("/dev/null")?;
        for stream in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
            // SAFETY: both descriptors are open, and the stream's stays so.
            unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&nothing), stream) };
        }
        Ok(())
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
    use std::os::windows::fs::{FileExt, OpenOptionsExt};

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

    /// The standard library does not say. Such a file is written in place like any other.
    pub fn has_other_names(_: &fs::Metadata) -> bool {
        false
    }

    pub fn is_in_use(path: &Path) -> bool {
        const SHARING_VIOLATION: i32 = 32;
        let alone = fs::File::options().read(true).share_mode(0).open(path);
        alone.is_err_and(|cause| cause.raw_os_error() == Some(SHARING_VIOLATION))
    }

    pub(super) fn run_at_end_of_input(_: &str, _: &Path, _: Stdio) -> io::Result<Option<Child>> {
        Ok(None)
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

    pub async fn hung_up() -> io::Result<()> {
        std::future::pending().await
    }

    /// No process stays after its editor here.
    pub fn close_output() -> io::Result<()> {
        Ok(())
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
