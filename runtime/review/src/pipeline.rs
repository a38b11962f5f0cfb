//! A review, from a request to a report.
//!
//! ```text
//! subject -> plan -> evidence -> rules -> reviewers -> coordinator -> sifting -> provers -> fixers -> report
//! ```
//!
//! The subject, the plan and the evidence never change once they are made. The stages between them and the
//! report add to two things, the findings and the log of runs, which the session's executor holds.

use palisade_report::Report;
use palisade_secrets::Masked;

use crate::error::Result;
use crate::instruments::Instruments;
use crate::plan::Plan;
use crate::request::Request;
use crate::session::Session;
use crate::stages::{coordinator, evidence, fixers, provers, report, reviewers, rules, sifting};
use crate::subject::Subject;

/// Reviews a change.
#[tracing::instrument(skip_all)]
pub async fn review(request: Request) -> Result<Masked<Report>> {
    let (sandbox, observer, started) = (request.sandbox.clone(), request.observer.clone(), request.started);
    let subject = Subject::read(request)?;
    let plan = Plan::of(&subject)?;
    let instruments = Instruments::new(&subject, sandbox, observer, started)?;
    let evidence = evidence::gather(&subject, &plan, &instruments).await?;
    let session = Session::start(&subject, &plan, instruments, evidence).await?;

    let Session { executor, fixes, .. } = &session;
    let stages = async {
        rules::run(&subject, executor)?;
        reviewers::run(&subject, &plan, executor).await;
        let description = coordinator::run(&subject, &plan, executor).await;
        sifting::run(&subject, executor)?;
        provers::run(&subject, executor, fixes.as_ref()).await?;
        let tested_fixes = fixers::run(&subject, executor, fixes.as_ref(), fixers::Wanted::Serious).await?;
        Result::Ok((description, tested_fixes))
    };
    let outcome = executor.log().unless_stopped(stages).await;
    let results = session.finish().await;
    // The first error is a mistake in the set-up, which stopped every agent. The second is a stage's own.
    let (description, tested_fixes) = outcome??;

    let report = report::assemble(&subject, &plan, results, description, tested_fixes);
    if let Some(store) = &subject.store {
        store.keep_if_complete(&report);
    }
    Ok(report)
}
