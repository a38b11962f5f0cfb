//! Describes this process to the use cases. It is the one place where they get their environment from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use palisade_app::{Caller, Release};
use palisade_environment::{Environment, Folders, ShippedRunners};

use crate::progress::Progress;

pub const RELEASE: Release = Release {
    version: env!("CARGO_PKG_VERSION"),
    built_in_digest: env!("BUILT_IN_DIGEST"),
    archive: option_env!("PALISADE_ARCHIVE"),
};

pub fn of_this_process(progress: &Progress) -> Caller {
    Caller { environment: environment(), progress: Arc::new(progress.clone()), release: RELEASE }
}

pub fn environment() -> Environment {
    Environment::new(std::env::vars_os(), folders())
}

/// A folder that cannot be found is an error only for the commands that need it.
fn folders() -> Folders {
    let user = etcetera::choose_base_strategy().ok();
    Folders {
        current: std::env::current_dir().unwrap_or(PathBuf::from(".")),
        home: std::env::home_dir(),
        cache: user.as_ref().map(BaseStrategy::cache_dir),
        state: user.as_ref().map(|user| user.state_dir().unwrap_or(user.data_dir())),
        runners: shipped_runners(),
    }
}

/// An archive has its runners beside the binary. A wheel and an image have them under `share`.
fn shipped_runners() -> ShippedRunners {
    let binary = std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_default();
    let places = |folder: &Path| vec![folder.join("runners"), folder.join("../share/palisade/runners")];
    ShippedRunners {
        places: binary.parent().map(places).unwrap_or_default(),
        digests: include!(concat!(env!("OUT_DIR"), "/runner_digests.rs")),
    }
}
