//! Limits the runs of tests that all processes of a machine have at once.
//!
//! A service has a hundred reviews in progress, and their tests would otherwise exhaust its memory and
//! overrun their time limits. A slot is a lock on a file, so a process that is killed gives its slots back.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use palisade_environment::Environment;

/// A run that mostly waits must not leave a core idle.
const SLOTS_PER_CORE: usize = 2;
const PAUSE: Duration = Duration::from_millis(100);

/// Waits for a slot in the folder that `PALISADE_SLOTS_DIR` names, if it is set. The slot is held until it is dropped.
pub(crate) async fn acquire(environment: &Environment) -> io::Result<Option<File>> {
    let Some(folder) = environment.get("PALISADE_SLOTS_DIR") else { return Ok(None) };
    let slots = SLOTS_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from);
    loop {
        for slot in 0..slots {
            let file = File::create(Path::new(folder).join(slot.to_string()))?;
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}
