//! Says which layer of a process's confinement could not be applied.

/// Why one layer of a process's confinement is not in force.
#[derive(Debug, thiserror::Error)]
pub enum LayerError {
    #[error("resource limits cannot be set ({0})")]
    ResourceLimits(rustix::io::Errno),
    #[cfg(target_os = "linux")]
    #[error("the kernel does not offer Landlock")]
    LandlockNotOffered,
    #[cfg(target_os = "linux")]
    #[error("Landlock failed ({0})")]
    Landlock(#[from] landlock::RulesetError),
    #[cfg(target_os = "linux")]
    #[error("seccomp failed ({0})")]
    Seccomp(#[from] seccompiler::Error),
    #[cfg(target_os = "linux")]
    #[error("capabilities cannot be dropped ({0})")]
    Capabilities(std::io::Error),
    #[cfg(target_os = "macos")]
    #[error("Seatbelt failed ({0})")]
    Seatbelt(String),
    #[cfg(target_os = "macos")]
    #[error("this is macOS")]
    NeedsLinux,
}
