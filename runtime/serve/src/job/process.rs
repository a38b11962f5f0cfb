//! Reads a job's order, does the work, and reports how it ended.

use std::sync::Arc;

use palisade_agent::Event;
use palisade_app::{Caller, Progress, Release};
use palisade_environment::Environment;

use super::instance::Instance;
use super::work;
use crate::protocol::{Ending, FromJob};

/// The hidden first argument of a job's process.
pub const ARGUMENT: &str = "--job-of-the-service";
/// Jobs yield the processor to their instance, which has webhooks to acknowledge and heartbeats to send.
const NICENESS: i32 = 10;

/// Only warnings reach the service's log, since a hundred jobs share it.
struct Warnings;

impl Progress for Warnings {
    fn say(&self, _text: &str) {}

    fn warn(&self, text: &str) {
        eprintln!("{}", crate::protocol::note(text));
    }

    fn show(&self, _event: &Event) {}
}

/// Does the job that standard input describes. The process ends early if that input closes.
pub fn run(environment: Environment, release: Release) -> std::io::Result<()> {
    // Threads and processes that start from here on inherit it.
    let _ = rustix::process::nice(NICENESS);
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let (instance, order) = Instance::connect()?;
    let caller = Caller { environment, progress: Arc::new(Warnings), release };
    let ending = runtime.block_on(work::carry_out(&caller, &order, &instance));
    instance.tell(&FromJob::Ended(ending.unwrap_or_else(|error| Ending::from(&error))));
    runtime.shutdown_background();
    Ok(())
}
