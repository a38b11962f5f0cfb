//! Fixes: which findings get a fixer, and the host's own record of what was tested.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use palisade_report::{Fix, Severity, Status, Verification, count};
use palisade_verify::{Options, Tools, Verifier};
use tokio::sync::OnceCell;

use crate::agent::{self, Job};
use crate::context::{Context, Event};
use crate::{Result, rules, team};

const DEFAULT_MAX_FIXES: usize = 20;

pub(crate) struct Fixes {
    verifier: Verifier,
    /// By patch, so that one which a fixer tests and then proposes is run once.
    tested: Mutex<HashMap<blake3::Hash, Arc<OnceCell<Verification>>>>,
    /// By finding: the best so far, and every patch that was tried.
    best: Mutex<HashMap<String, (Option<Fix>, HashSet<blake3::Hash>)>>,
}

impl Fixes {
    /// Tests `patch` for `finding`. One that passes is kept only if it is `proposed`.
    pub(crate) async fn test(
        &self,
        finding: &str,
        patch: std::result::Result<String, String>,
        proposed: bool,
    ) -> Verification {
        let (patch, refusal) = match patch {
            Ok(patch) if patch.is_empty() => {
                return Verification::without_tests(Status::Rejected, "it changes nothing");
            }
            Ok(patch) => (patch, None),
            Err(reason) => (String::new(), Some(Verification::without_tests(Status::Rejected, reason))),
        };
        let digest = blake3::hash(patch.as_bytes());
        let cell = self.tested.lock().unwrap().entry(digest).or_default().clone();
        let verify = || async {
            self.verifier
                .verify(patch.as_bytes())
                .await
                .unwrap_or_else(|error| Verification::without_tests(Status::Untested, error))
        };
        let verification = match refusal {
            Some(refusal) => refusal,
            None => cell.get_or_init(verify).await.clone(),
        };

        let mut all = self.best.lock().unwrap();
        let (best, tried) = all.entry(finding.to_owned()).or_default();
        tried.insert(digest);
        if (proposed || !verification.status.is_proposed())
            && best.as_ref().is_none_or(|best| best.verification.status <= verification.status)
        {
            *best = Some(Fix { finding: finding.to_owned(), patch, attempts: 0, verification: verification.clone() });
        }
        verification
    }

    pub(crate) fn has_tried(&self, finding: &str, patch: &str) -> bool {
        self.best.lock().unwrap().get(finding).is_some_and(|(_, tried)| tried.contains(&blake3::hash(patch.as_bytes())))
    }

    pub(crate) fn best_for(&self, finding: &str) -> Option<Fix> {
        let all = self.best.lock().unwrap();
        let (best, tried) = all.get(finding)?;
        Some(Fix { attempts: tried.len(), ..best.clone()? })
    }
}

/// Runs a fixer on each finding that it has a chance with, worst first.
pub(crate) async fn propose(context: &Arc<Context>, options: Options) -> Result<()> {
    // Tests run on what the fixer sees, since their output goes to its model.
    let view = context.view(&context.settings.policy.agent(team::FIXER).grants);
    // A leaked credential has to be revoked, which no patch does.
    let mut candidates: Vec<(String, bool)> = (context.ledger.lock().unwrap().standing().into_iter())
        .filter(|entry| entry.finding.agent != rules::SECRETS && !view.hides(&entry.finding.path))
        .filter(|entry| {
            !entry.suggestion.is_empty() || (context.gateway.is_some() && entry.finding.severity >= Severity::Warning)
        })
        .map(|entry| (entry.finding.id.clone(), !entry.suggestion.is_empty()))
        .collect();
    let limit = context.settings.review.max_fixes.unwrap_or(DEFAULT_MAX_FIXES);
    if candidates.len() > limit {
        context.note(format!(
            "no fix was tried for {} past the setting `review.max_fixes`",
            count(candidates.len() - limit, "finding")
        ));
        candidates.truncate(limit);
    }
    let (false, Some(fixer)) = (candidates.is_empty(), context.agent(team::FIXER)) else { return Ok(()) };

    let observer = context.observer.clone();
    let tools =
        Tools { sandbox: context.sandbox.clone(), progress: Arc::new(move |text| observer(Event::Progress(text))) };
    let verifier = Verifier::new(tools, view, context.settings.policy.code().limits, options)?;
    let fixes = context.fixes.get_or_init(|| Fixes { verifier, tested: Mutex::default(), best: Mutex::default() });
    // Past the deadline, each fixer ends at once and says so.
    if let Ok(prepared) = tokio::time::timeout_at(context.deadline.into(), fixes.verifier.prepare()).await
        && let Some(reason) = prepared?
    {
        context.note(format!("no fix can be tested here, so none is proposed: {reason}"));
        candidates.retain(|(_, has_suggestion)| *has_suggestion);
    }
    join_all(candidates.into_iter().map(|(id, _)| agent::run(context, Job { finding: Some(id), ..Job::new(fixer) })))
        .await;
    Ok(())
}
