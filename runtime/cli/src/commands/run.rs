//! `palisade run`.

use std::io::Write;

use anyhow::{Context, Result, bail};
use palisade_report::inert;
use palisade_sandbox::{Entry, Mount, NoHost, Outcome, Run};
use serde_json::json;

use crate::args::{self, Format};
use crate::progress::Progress;

/// As `timeout` exits, and the next code for any other way of being stopped.
const EXIT_TIMED_OUT: u8 = 124;
const EXIT_STOPPED: u8 = 125;

pub async fn run(args: args::Run, progress: &Progress) -> Result<u8> {
    let settings = args.operator.settings()?;
    let (tools, limits) = (super::tools(&settings, progress), settings.policy.code().limits);
    let contents = super::read(&args.file)?;
    let name = args.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let cannot_run = || format!("cannot run {}", args.file.display());
    let run = match args.file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("py") => palisade_verify::python::script(&tools, &name, contents, &args.arguments, limits).await?,
        Some("js") => {
            bail!("{}: there is no JavaScript runner; Palisade runs WASI commands and .py files", cannot_run())
        }
        _ => Run {
            program: tools.sandbox.compile(contents, limits.compile_time.0).await.with_context(cannot_run)?,
            entry: Entry::Command,
            limits,
            args: [vec![name], args.arguments].concat(),
            mounts: vec![Mount::empty("scratch")],
            preopen_root: false,
            journal: None,
        },
    };
    let finished = tools.sandbox.run_alone(run, &mut NoHost).await?;
    let (outcome, exit_code, detail) = match finished.outcome {
        Outcome::Exited(code) => ("exited", Some(code), None),
        Outcome::Failed(message) => ("exited", Some(1), Some(message)),
        Outcome::OutOfFuel => ("out-of-fuel", None, None),
        Outcome::OutOfMemory => ("out-of-memory", None, None),
        Outcome::TimedOut => ("timed-out", None, None),
        Outcome::Trapped(message) => ("trapped", None, Some(message)),
        Outcome::Refused(reason) => bail!("{}: {reason}", cannot_run()),
    };

    progress.clear();
    super::warn_if_unconfined(&tools.sandbox, progress);
    let [stdout, stderr] = [&finished.stdout, &finished.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if args.format == Format::Json {
        let (fuel, denials) = (finished.fuel, &finished.denials);
        let body = json!({ "outcome": outcome, "exit_code": exit_code, "stdout": stdout, "stderr": stderr, "fuel": fuel, "error": detail, "denials": denials });
        super::print(&super::document(body))?;
    } else {
        super::print(&inert::output(&stdout))?;
        let _ = std::io::stderr().write_all(inert::output(&stderr).as_bytes());
        finished.denials.iter().for_each(|denial| progress.warn(&denial.to_string()));
        if exit_code.is_none() {
            progress.warn(&format!("{outcome}{}", detail.map(|detail| format!(": {detail}")).unwrap_or_default()));
        }
    }
    Ok(exit_code.map_or(if outcome == "timed-out" { EXIT_TIMED_OUT } else { EXIT_STOPPED }, |code| {
        u8::try_from(code).unwrap_or(u8::MAX)
    }))
}
