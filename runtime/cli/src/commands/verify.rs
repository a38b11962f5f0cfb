//! `palisade verify`.

use std::path::Path;

use anyhow::{Result, anyhow};
use palisade_change::View;
use palisade_report::render;
use palisade_verify::{Error, Verifier};

use crate::args::{Format, Verify};
use crate::progress::Progress;

pub async fn run(args: Verify, progress: &Progress) -> Result<u8> {
    let mut settings = args.operator.settings()?;
    let repo = super::repository()?;
    let patch = super::read(if args.patch == Path::new("-") { Path::new("/dev/stdin") } else { &args.patch })?;
    if repo.has("HEAD") {
        settings = settings.with_repository(&repo.snapshot("HEAD")?)?;
    }
    let mut options = super::test_options(&repo, &settings, args.deps.as_deref())?;
    options.runner = args.runner.as_deref().map(super::runner_named).transpose()?;
    options.arguments.extend(args.arguments);
    options.allow_test_edits = args.allow_test_edits;

    let grants = settings.policy.any_agent().grants;
    let view = View::new(repo.working_tree()?, move |path| grants.hides(path)).unmasked();
    let tools = super::tools(&settings, progress);
    let verifier = Verifier::new(tools.clone(), view, settings.policy.code().limits, options)?;
    let verification = verifier.verify(&patch).await.map_err(|error| match error {
        Error::MalformedPatch(reason) => anyhow!("cannot read the patch {}: {reason}", args.patch.display()),
        error => error.into(),
    })?;

    progress.clear();
    super::warn_if_unconfined(&tools.sandbox, progress);
    super::print(&match args.format {
        Format::Text => render::verification_text(&verification),
        Format::Json => super::document(&verification),
    })?;
    Ok(verification.status.exit_code())
}
