//! `palisade runner`.

use anyhow::Result;
use palisade_review::settings::Settings;

use crate::args::Runner;
use crate::progress::Progress;

pub async fn run(Runner::Install { name }: Runner, progress: &Progress) -> Result<u8> {
    let runner = super::runner_named(&name)?;
    runner.install(&super::tools(&Settings::operator(None, None)?, progress)).await?;
    progress.clear();
    super::print(&format!("The {} runner is ready.\n", runner.name()))?;
    Ok(0)
}
