//! `palisade serve`: runs the service until a signal asks it to stop.

use anyhow::{Context, Result};
use palisade_app::Caller;
use palisade_serve::{Options, Service};
use tokio::signal::unix::{SignalKind, signal};

use crate::args::Serve;
use crate::{caller, exit};

pub async fn run(args: Serve, caller: &Caller) -> Result<u8> {
    let Serve { listen, data, database, team } = args;
    let options = Options {
        listen,
        data,
        database: database.map(|url| url.trim().to_owned()).filter(|url| !url.is_empty()),
        model: team.models.model,
        no_model: team.models.no_model,
        policy: team.operator.policy,
        config: team.operator.config,
        agents: team.agent,
        program: std::env::current_exe().context("cannot find this program")?,
    };
    let service = Service::start(caller, options).await?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    caller.progress.say(&format!("listening at http://{}", service.address()?));
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    service.run(stop).await;
    Ok(exit::SUCCESS)
}

/// Is the process of one job.
pub fn run_job() -> Result<u8> {
    palisade_serve::job::run(caller::environment(), caller::RELEASE)?;
    Ok(exit::SUCCESS)
}
