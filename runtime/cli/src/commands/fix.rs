//! `palisade fix`.

use anyhow::{Context, Result, ensure};
use palisade_change::Change;
use palisade_report::{Finding, Status, inert, render};
use palisade_review::{LinterResults, Targets};
use palisade_verify::Options;

use super::apply::{self, Offer};
use crate::args::{Fix, Format};
use crate::progress::Progress;
use crate::{keep, setup};

const MAX_INSTRUCTION: usize = 6000;

pub async fn run(args: Fix, progress: &Progress) -> Result<u8> {
    let is_usable = |text: &String| !text.trim().is_empty() && text.len() <= MAX_INSTRUCTION;
    ensure!(
        args.instruction.iter().all(is_usable),
        "an instruction has 1 to {MAX_INSTRUCTION} bytes; for more, use `palisade task`"
    );
    let repo = setup::repository()?;
    let earlier: Option<Offer> = args.from.as_deref().map(|path| keep::read(path, keep::REPORT)).transpose()?;
    let targets = Targets {
        tests: earlier.is_none() && args.sarif.is_empty() && args.instruction.is_none(),
        findings: earlier.map(|earlier| earlier.findings).unwrap_or_default(),
        instruction: args.instruction,
    };
    let change = Change::none(&repo, "HEAD", repo.working_tree()?)?;
    let mut request = setup::request(change, &args.operator, args.models.choice(), &[], progress).await?;
    request.linters = args.sarif.iter().map(|path| LinterResults::read(path)).collect::<Result<_, _>>()?;
    request.fix = Some(Options {
        allow_test_edits: args.allow_test_edits,
        ..setup::test_options(&repo, &request.settings, &args.testing)?
    });
    let keeper = args.out.as_deref().map(|dir| setup::keep_in(dir, &mut request)).transpose()?;
    let sandbox = request.sandbox.clone();
    let repairs = palisade_review::repair(request, targets).await?;

    progress.clear();
    super::warn_if_unconfined(&sandbox, progress);
    apply::remember(&repo, &repairs.findings, &repairs.fixes);
    let kept = keeper.map_or(Ok(()), |keeper| keeper.keep(&repairs, &repairs.fixes, &[]));
    super::print(&if args.format == Format::Json { inert::json(&repairs) } else { render::repairs_text(&repairs) })?;
    kept.context("cannot keep the run")?;
    let status = |finding: &Finding| {
        repairs
            .fixes
            .iter()
            .find(|fix| fix.finding == finding.id)
            .map_or(Status::Rejected, |fix| fix.verification.status)
    };
    Ok(repairs.findings.iter().map(status).min().map_or(0, Status::exit_code))
}
