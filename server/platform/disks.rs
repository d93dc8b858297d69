//! What kind of disk a folder is on, and the trash.

use std::path::Path;

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn file_system(folder: &Path) -> Option<libc::statfs> {
    let path = std::ffi::CString::new(folder.as_os_str().as_encoded_bytes()).ok()?;
    let mut system = std::mem::MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the call fills `system` whenever it returns 0.
    unsafe { (libc::statfs(path.as_ptr(), system.as_mut_ptr()) == 0).then(|| system.assume_init()) }
}

/// Whether it is known to be on no network's or program's file system.
#[cfg(target_os = "linux")]
pub fn is_local(folder: &Path) -> bool {
    const LOCAL: [u32; 7] = [
        0xef53,      // ext4
        0x5846_5342, // XFS
        0x9123_683e, // Btrfs
        0x2fc1_2fc1, // ZFS
        0xf2f5_2010, // F2FS
        0x0102_1994, // tmpfs
        0x794c_7630, // overlayfs
    ];
    file_system(folder).is_some_and(|system| LOCAL.contains(&(system.f_type as u32)))
}

#[cfg(target_os = "macos")]
pub fn is_local(folder: &Path) -> bool {
    file_system(folder).is_some_and(|system| system.f_flags & libc::MNT_LOCAL as u32 != 0)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn is_local(folder: &Path) -> bool {
    // A drive letter that stands for a share resolves to the share's own name.
    cfg!(windows) && folder.canonicalize().is_ok_and(|path| !path.to_string_lossy().starts_with(r"\\?\UNC"))
}

pub fn move_to_trash(path: &Path) -> Result<(), trash::Error> {
    #[cfg_attr(not(target_os = "macos"), expect(unused_mut))]
    let mut context = trash::TrashContext::default();
    // The default asks Finder, which needs the user's leave and a desktop.
    #[cfg(target_os = "macos")]
    trash::macos::TrashContextExtMacos::set_delete_method(&mut context, trash::macos::DeleteMethod::NsFileManager);
    context.delete(path)
}
