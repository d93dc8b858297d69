//! Learns from the system which paths of a project have changed, so that a capture need not look at the others.
//!
//! Only Linux queues an event before the call that caused it returns. Elsewhere there is no watch.

pub use os::Watch;

/// The paths that events have named, relative to the project.
pub type Touched = foldhash::HashSet<String>;

#[cfg(target_os = "linux")]
mod os {
    use std::{
        ffi::CString,
        io::ErrorKind,
        mem::MaybeUninit,
        os::unix::ffi::OsStrExt,
        path::{Path, PathBuf},
        sync::atomic::{AtomicBool, Ordering},
    };

    use dashmap::DashMap;
    use inotify::{EventMask, Inotify, WatchMask};

    use super::Touched;

    pub struct Watch {
        events: Inotify,
        /// By the number of their watch.
        folders: DashMap<i32, String>,
        /// A folder could not be watched, as when the user's watches are used up.
        has_gap: AtomicBool,
    }

    /// On a network's or a program's file system, files change without the kernel taking part.
    fn reports_all_changes(folder: &Path) -> bool {
        const LOCAL: [u32; 7] = [
            0xef53,      // ext4
            0x5846_5342, // XFS
            0x9123_683e, // Btrfs
            0x2fc1_2fc1, // ZFS
            0xf2f5_2010, // F2FS
            0x0102_1994, // tmpfs
            0x794c_7630, // overlayfs
        ];
        let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
        let mut system = MaybeUninit::<libc::statfs>::uninit();
        // SAFETY: the call fills `system` whenever it returns 0.
        unsafe {
            libc::statfs(path.as_ptr(), system.as_mut_ptr()) == 0
                && LOCAL.contains(&(system.assume_init().f_type as u32))
        }
    }

    impl Watch {
        pub fn new() -> Option<Self> {
            Some(Self { events: Inotify::init().ok()?, folders: DashMap::new(), has_gap: false.into() })
        }

        /// Before the folder is listed, so that nothing falls between the two.
        pub fn add(&self, folder: &Path, path: &str) {
            let contents = WatchMask::MODIFY | WatchMask::CLOSE_WRITE | WatchMask::ATTRIB;
            let names = WatchMask::CREATE | WatchMask::DELETE | WatchMask::MOVE;
            let itself = WatchMask::DELETE_SELF | WatchMask::MOVE_SELF;
            match self.events.watches().add(folder, contents | names | itself | WatchMask::DONT_FOLLOW) {
                Ok(watch) if reports_all_changes(folder) => {
                    self.folders.insert(watch.get_watch_descriptor_id(), path.to_owned());
                }
                // The folder above it reports when that changes.
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
                _ => self.has_gap.store(true, Ordering::Relaxed),
            }
        }

        /// What was touched since the last call. `None` if that is not known for sure.
        pub fn drain(&mut self) -> Option<Touched> {
            let (mut touched, mut is_whole) = (Touched::default(), !*self.has_gap.get_mut());
            let mut buffer = vec![0; 64 << 10];
            loop {
                let events = match self.events.read_events(&mut buffer) {
                    Ok(events) => events,
                    Err(cause) => return (is_whole && cause.kind() == ErrorKind::WouldBlock).then_some(touched),
                };
                for event in events {
                    is_whole &= !event.mask.intersects(EventMask::Q_OVERFLOW | EventMask::UNMOUNT);
                    if let Some(folder) = self.folders.get(&event.wd.get_watch_descriptor_id()) {
                        let mut path = PathBuf::from(&*folder);
                        path.extend(event.name);
                        touched.insert(path.to_string_lossy().into());
                    }
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub enum Watch {}

    impl Watch {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn add(&self, _: &std::path::Path, _: &str) {}

        pub fn drain(&mut self) -> Option<super::Touched> {
            None
        }
    }
}
