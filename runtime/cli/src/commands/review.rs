//! `palisade review`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use palisade_change::Change;
use palisade_report::{Report, inert, render};
use palisade_review::settings::Settings;
use palisade_review::team::Agent;
use palisade_review::{Event, LinterResults, Request};
use palisade_sandbox::{Sandbox, toml_file};

use crate::args::{ReportFormat, Review};
use crate::keep::{Keeper, REPORT};
use crate::progress::Progress;

pub async fn run(args: Review, progress: &Progress) -> Result<u8> {
    let settings = args.operator.settings()?;
    let repo = super::repository()?;
    let change = Change::read(&repo, &super::base(&repo, args.base.as_deref())?, args.head.as_deref())?;
    let settings = settings.with_repository(&change.trusted)?;
    let sandbox = super::tools(&settings, progress).sandbox;
    let (agents, code) = load_agents(&args, &settings, &sandbox).await?;
    let linters = args.sarif.iter().map(|path| LinterResults::read(path)).collect::<Result<_, _>>()?;
    let previous = args.previous.as_deref().map(previous_report).transpose()?;
    let fix = args.fix.then(|| super::test_options(&repo, &settings, args.deps.as_deref())).transpose()?;
    let keeper = args.out.as_deref().map(|dir| {
        Keeper::open(dir, repo.work_dir()).with_context(|| format!("cannot keep the run in {}", dir.display()))
    });
    let keeper = keeper.transpose()?.map(Arc::new);

    let (shown, kept) = (progress.clone(), keeper.clone());
    let observer = Arc::new(move |event: Event| {
        if let (Event::Exchange { entry, .. }, Some(keeper)) = (&event, &kept) {
            keeper.record(entry);
        }
        shown.show(&event);
    });
    let request = Request {
        change,
        settings,
        models: args.models.choice(),
        agents,
        code,
        linters,
        previous,
        cache: !args.no_cache,
        fix,
        sandbox,
        observer,
    };
    let report = palisade_review::review(request).await?;

    progress.clear();
    let kept = keeper.map_or(Ok(()), |keeper| keeper.keep(&report));
    super::print(&match args.format {
        ReportFormat::Text => render::text(&report),
        ReportFormat::Json => inert::json(&report),
        ReportFormat::Markdown => render::markdown(&report),
        ReportFormat::Sarif => render::sarif(&report),
    })?;
    kept.context("cannot keep the run")?;
    Ok(report.verdict.exit_code(args.strict))
}

/// The operator's own reviewers, and a digest of all agents' code.
async fn load_agents(args: &Review, settings: &Settings, sandbox: &Sandbox) -> Result<(Vec<Agent>, String)> {
    let (mut agents, mut code) =
        (Vec::<Agent>::new(), concat!(env!("CARGO_PKG_VERSION"), env!("BUILT_IN_DIGEST")).to_owned());
    for path in &args.agent {
        let (name, wasm) = (super::agent_name(path)?, super::read(path)?);
        ensure!(
            agents.iter().all(|agent| agent.name != name),
            "two agents are called `{name}`; rename one of the files"
        );
        code += &blake3::hash(&wasm).to_hex();
        let program = sandbox.compile(wasm, settings.policy.agent(&name).limits.compile_time.0).await;
        agents.push(Agent::third_party(
            name,
            program.with_context(|| format!("cannot load the agent {}", path.display()))?,
        ));
    }
    Ok((agents, code))
}

fn previous_report(path: &Path) -> Result<Report> {
    let path = if path.is_dir() { path.join(REPORT) } else { path.to_owned() };
    let bytes = super::read(&path)?;
    let not_a_report = || format!("{} is not a report from `palisade review --format json`", path.display());
    let json: serde_json::Value = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .with_context(not_a_report)?;
    toml_file::check_format(&path.display().to_string(), json["format"].as_u64().map(|format| format as u32))?;
    serde_json::from_value(json).with_context(not_a_report)
}
