//! Which machine this is, and which run of its kernel.

/// The host's name. Containers that share a home folder differ in it.
pub fn name() -> String {
    #[cfg(unix)]
    return rustix::system::uname().nodename().to_string_lossy().into();
    #[cfg(not(unix))]
    std::env::var("COMPUTERNAME").unwrap_or_default()
}

/// The user's name, as far as the environment or else the home folder tells it. Clients pass few variables on to their servers.
pub fn user() -> String {
    let named = ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    let of_home = || Some(std::env::home_dir()?.file_name()?.to_string_lossy().into());
    named.filter(|name| !name.is_empty()).or_else(of_home).unwrap_or_else(|| "user".into())
}

/// A text that changes when the machine restarts. Until then, what a killed process wrote is safe even if it was never synced.
#[cfg(not(any(target_os = "macos", windows)))]
pub fn boot_id() -> Option<String> {
    Some(std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().into())
}

#[cfg(target_os = "macos")]
pub fn boot_id() -> Option<String> {
    let mut id = [0u8; 64];
    let mut len = id.len();
    let name = c"kern.bootsessionuuid".as_ptr();
    // SAFETY: the name ends with a zero, and the call writes no more than `len` bytes to `id`.
    let failed =
        unsafe { libc::sysctlbyname(name, id.as_mut_ptr().cast(), &mut len, std::ptr::null_mut(), 0) };
    let id = std::ffi::CStr::from_bytes_until_nul(&id).ok().filter(|_| failed == 0)?;
    Some(id.to_string_lossy().into())
}

/// Windows has no such id, so this is the minute in which it started. A correction of the clock can look like a restart.
#[cfg(windows)]
pub fn boot_id() -> Option<String> {
    // SAFETY: the call takes nothing and cannot fail.
    let uptime = unsafe { windows_sys::Win32::System::SystemInformation::GetTickCount64() };
    Some((super::clock::now().checked_sub_unsigned(uptime)? / 60_000).to_string())
}
