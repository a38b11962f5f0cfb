//! One job, in a process of its own. The `palisade` binary is that process when it is started with [`ARGUMENT`].

mod instance;
mod mirror;
mod process;
mod work;

pub use process::{ARGUMENT, run};
pub(crate) use work::team;
