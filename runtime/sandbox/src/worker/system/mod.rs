//! All confinement that depends on the operating system. Each system's module offers the same functions.

mod layer_error;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod resources;

#[cfg(target_os = "linux")]
pub use linux::{
    SECOND_WALL, confine_compiler, confine_worker, die_with_parent, finish_loading, outlive_parent, serve_jail,
};
#[cfg(target_os = "macos")]
pub use macos::{
    SECOND_WALL, confine_compiler, confine_worker, die_with_parent, finish_loading, outlive_parent, serve_jail,
};
pub(super) use resources::drop_inherited_access;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("Palisade can confine its workers only on Linux and macOS");
