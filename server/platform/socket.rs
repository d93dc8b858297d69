//! Sockets that only the user's own processes can reach. Windows has none.

pub use os::*;

#[cfg(unix)]
mod os {
    use std::{
        fs,
        io::{self, ErrorKind},
        os::{fd::AsRawFd, unix::fs::MetadataExt},
        path::{Path, PathBuf},
    };

    use tokio::net::UnixListener;
    pub use tokio::net::UnixStream as Stream;

    pub struct Listener(UnixListener);

    impl Listener {
        pub fn bind(path: &Path) -> io::Result<Self> {
            let (_folder, path) = checked(path)?;
            UnixListener::bind(path).map(Self)
        }

        /// Another user's process is turned away.
        pub async fn accept(&self) -> io::Result<Stream> {
            loop {
                if let Ok(stream) = of_this_user(self.0.accept().await?.0) {
                    return Ok(stream);
                }
            }
        }
    }

    pub async fn connect(path: &Path) -> io::Result<Stream> {
        let (_folder, path) = checked(path)?;
        of_this_user(Stream::connect(path).await?)
    }

    fn this_user() -> u32 {
        // SAFETY: a system call that cannot fail.
        unsafe { libc::geteuid() }
    }

    fn of_this_user(stream: Stream) -> io::Result<Stream> {
        if stream.peer_cred()?.uid() == this_user() { Ok(stream) } else { Err(ErrorKind::PermissionDenied.into()) }
    }

    /// Fails unless its folder is closed to all others. A socket's path may have only about a hundred bytes, so on
    /// Linux it is given through the open folder.
    fn checked(path: &Path) -> io::Result<(fs::File, PathBuf)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let folder = fs::File::open(parent)?;
        let facts = folder.metadata()?;
        if facts.uid() != this_user() || facts.mode() & 0o077 != 0 {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the folder is not yours alone"));
        }
        let short = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name);
        Ok((folder, if cfg!(target_os = "linux") { short } else { path.to_owned() }))
    }
}

#[cfg(windows)]
mod os {
    use std::{io, path::Path};

    pub use tokio::io::DuplexStream as Stream;

    pub enum Listener {}

    impl Listener {
        pub fn bind(_: &Path) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub async fn accept(&self) -> io::Result<Stream> {
            match *self {}
        }
    }

    pub async fn connect(_: &Path) -> io::Result<Stream> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
