//! Proofs: which findings get a prover.

use std::sync::Arc;

use futures::future::join_all;
use palisade_report::{Basis, Severity};
use palisade_verify::Options;

use crate::agent::{self, Job};
use crate::context::Context;
use crate::{Result, fixes, team};

/// Runs a prover on each serious opinion about how code behaves, worst first.
pub(crate) async fn reproduce(context: &Arc<Context>, options: &Options) -> Result<()> {
    let (true, Some(prover)) = (context.has_model(), context.agent(team::PROVER)) else { return Ok(()) };
    let view = context.view(&context.settings.policy.agent(team::PROVER).grants);
    let mut candidates: Vec<(String, String)> = (context.ledger.lock().unwrap().standing().into_iter())
        .map(|entry| &entry.finding)
        .filter(|finding| {
            finding.basis == Basis::Opinion && finding.severity >= Severity::Warning && finding.proof.is_none()
        })
        .filter(|finding| {
            context.agent(&finding.agent).is_some_and(team::Agent::judges_behaviour) && !view.hides(&finding.path)
        })
        .map(|finding| (finding.id.clone(), finding.path.clone()))
        .collect();
    if candidates.is_empty() {
        return Ok(());
    }
    let paths: Vec<String> = candidates.iter().map(|(_, path)| path.clone()).collect();
    let Some(fixes) = fixes::ready(context, options, &paths).await? else { return Ok(()) };
    candidates.retain(|(_, path)| fixes.verifier.can_prove_in(path));
    fixes::keep_within_limit(context, &mut candidates, "proof");
    join_all(candidates.into_iter().map(|(id, _)| agent::run(context, Job { finding: Some(id), ..Job::new(prover) })))
        .await;
    Ok(())
}
