//! Lists the parts of this machine that every jail may read: programs, libraries, and public settings.
//!
//! `/usr`, `/etc` and `/opt` are not offered whole, because applications and their secrets are kept there too.

use std::path::PathBuf;

#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64",
    "/usr/libexec", "/usr/include", "/usr/share", "/usr/local/bin", "/usr/local/lib", "/usr/local/lib64",
    "/usr/local/libexec", "/usr/local/include", "/usr/local/share", "/var/lib/gems", "/nix/store",
    "/sys/devices/system/cpu",
];

#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "/etc/alternatives", "/etc/debian_version", "/etc/fonts", "/etc/ld.so.cache", "/etc/locale.alias",
    "/etc/localtime", "/etc/mime.types", "/etc/os-release", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf", "/etc/crypto-policies", "/etc/protocols", "/etc/services", "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf", "/etc/terminfo", "/etc/timezone",
];

/// The starts of the names of folders in `/etc` that are part of a language's installation.
const LANGUAGE_SETTINGS: [&str; 2] = ["java", "python3"];

/// The devices that hold nothing.
pub(super) const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// What a jail with namespaces has its own versions of. The rest of `/proc` would show other processes.
#[rustfmt::skip]
const ONLY_UNDER_LANDLOCK: &[&str] = &[
    "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat",
    "/proc/loadavg", "/proc/uptime", "/proc/version", "/proc/filesystems",
];

/// The paths that every jail may read. Some may not exist.
pub(super) fn paths() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = [PROGRAMS, SETTINGS, &DEVICES].concat().into_iter().map(PathBuf::from).collect();
    for entry in std::fs::read_dir("/etc").into_iter().flatten().flatten() {
        if LANGUAGE_SETTINGS.iter().any(|start| entry.file_name().to_string_lossy().starts_with(start)) {
            paths.push(entry.path());
        }
    }
    paths
}

pub(super) fn paths_under_landlock() -> Vec<PathBuf> {
    paths().into_iter().chain(ONLY_UNDER_LANDLOCK.iter().map(PathBuf::from)).collect()
}
