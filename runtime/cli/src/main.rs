//! The `palisade` command: it reads arguments and the environment, calls one use case of `palisade-app`,
//! prints the result, and chooses the exit code. No other crate does any of those things.
//!
//! The same binary is also the sandbox's worker process, or one job of the service, when it is started with a hidden first argument.

mod args;
mod caller;
mod commands;
mod exit;
mod interrupts;
mod output;
mod progress;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod static_names;
mod telemetry;

use std::process::ExitCode;

use clap::Parser;
use palisade_app::Caller;
use palisade_sandbox::worker::{self, Extensions};

use args::{Cli, Command};
use progress::Progress;

/// What a worker needs from the crates above the sandbox.
const EXTENSIONS: Extensions = Extensions {
    built_in: include!(concat!(env!("OUT_DIR"), "/built_in.rs")),
    link: palisade_contract::link,
    parsers: &[("outline", palisade_verify::serve_parser), ("symbols", palisade_index::serve_parser)],
};

fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    static_names::use_built_in_sources();
    let result = match std::env::args_os().nth(1) {
        Some(argument) if argument == worker::ARGUMENT => worker::main(&EXTENSIONS),
        Some(argument) if argument == palisade_serve::job::ARGUMENT => commands::serve::run_job(),
        _ => run(Cli::parse()),
    };
    match result {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            output::print_error(&error);
            ExitCode::from(exit::USAGE)
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<u8> {
    let _telemetry = telemetry::start(&cli.logging)?;
    let progress = Progress::new(cli.logging.is_json());
    let caller = caller::of_this_process(&progress);
    if !matches!(cli.command, Command::Apply(_) | Command::Undo)
        && let Some(advice) = palisade_app::apply::unfinished(&caller)
    {
        caller.progress.warn(&advice.to_string());
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    if !matches!(cli.command, Command::Mcp(_) | Command::Serve(_)) {
        runtime.spawn(progress.clone().heartbeat(cli.logging.heartbeat));
    }
    let result = runtime.block_on(dispatch(cli.command, &caller, &progress));
    progress.clear();
    runtime.shutdown_background();
    result
}

async fn dispatch(command: Command, caller: &Caller, progress: &Progress) -> anyhow::Result<u8> {
    match command {
        Command::Review(args) => commands::review::run(*args, caller, progress).await,
        Command::Publish(args) => commands::publish::run(args, caller).await,
        Command::Respond(args) => commands::respond::run(*args, caller, progress).await,
        Command::Serve(args) => commands::serve::run(*args, caller).await,
        Command::Learn(args) => commands::learn::run(args, caller).await,
        Command::Init(args) => commands::init::run(args, caller),
        Command::Verify(args) => commands::verify::run(args, caller, progress).await,
        Command::Fix(args) => commands::fix::run(args, caller, progress).await,
        Command::Apply(args) => commands::apply::run(args, caller),
        Command::Undo => commands::apply::undo(caller),
        Command::Run(args) => commands::run::run(args, caller, progress).await,
        Command::Task(args) => commands::task::run(*args, caller, progress).await,
        Command::Agent(command) => commands::agent::run(command, caller, progress).await,
        Command::Replay(args) => commands::replay::run(args, caller, progress).await,
        Command::Report(args) => commands::report::run(args),
        Command::Eval(args) => commands::eval::run(args, caller, progress).await,
        Command::Tune(args) => commands::tune::run(args, caller, progress).await,
        Command::Mcp(args) => commands::mcp::run(args, caller).await,
        Command::Doctor { team, native } => {
            commands::doctor::run(team.into(), native.is_wanted, caller, progress).await
        }
        Command::Completions { shell } => commands::completions::run(shell),
        Command::Runner(command) => commands::runner::run(command, caller, progress).await,
        Command::Policy(command) => commands::policy::run(command, caller),
        Command::Codex(command) => commands::codex::run(command, caller).await,
    }
}
