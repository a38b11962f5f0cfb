//! Confinement on Linux, by Landlock, seccomp and namespaces.

mod compiler;
mod jail;
mod seccomp;
mod wall;

pub use compiler::confine_compiler;
pub use jail::serve_jail;
pub use wall::{confine_worker, die_with_parent, finish_loading, outlive_parent};

/// What confines a worker, as users are told.
pub const SECOND_WALL: &str = "Landlock, seccomp and resource limits";
