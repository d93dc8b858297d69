//! Learns from the system which paths of a project have changed, so that a capture need not look at the others.
//!
//! Only Linux queues an event before the call that caused it returns. Elsewhere there is no watch.

pub use os::Watch;

/// The paths that events have named, relative to the project.
pub type Touched = foldhash::HashSet<String>;

#[cfg(target_os = "linux")]
mod os {
    use std::{
        io::ErrorKind,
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
                // Elsewhere, files change without the kernel taking part.
                Ok(watch) if crate::platform::is_local(folder) => {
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
