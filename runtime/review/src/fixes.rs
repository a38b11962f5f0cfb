//! Fixes: which findings get a fixer, and the host's own record of what was tested.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use palisade_change::{Snapshot, View};
use palisade_report::{Fix, Severity, Status, Verification, count, shorten};
use palisade_verify::{Options, Tools, Verifier};
use tokio::sync::OnceCell;

use crate::agent::{self, Job};
use crate::context::{Context, Event};
use crate::team::Role;
use crate::{Result, rules, team};

const DEFAULT_MAX_FIXES: usize = 20;

/// The best fix so far, and every patch that was tried.
type Attempts = (Option<Fix>, HashSet<blake3::Hash>);

pub(crate) struct Fixes {
    pub verifier: Verifier,
    pub allow_test_edits: bool,
    /// By finding and patch, what a checker had against it.
    objections: Mutex<HashMap<(String, blake3::Hash), Option<String>>>,
    /// By patch, so that one which a fixer tests and then proposes is run once.
    tested: Mutex<HashMap<blake3::Hash, Arc<OnceCell<Verification>>>>,
    /// By finding.
    best: Mutex<HashMap<String, Attempts>>,
}

impl Fixes {
    /// Tests the patch that `job` made. One that passes is kept only if it is `proposed`.
    pub(crate) async fn test(
        &self,
        context: &Arc<Context>,
        job: &Job,
        patch: std::result::Result<String, String>,
        proposed: bool,
    ) -> Verification {
        let finding = job.finding.as_deref().unwrap_or_default();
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
        let mut verification = match refusal {
            Some(refusal) => refusal,
            None => cell.get_or_init(verify).await.clone(),
        };

        // A task's steps are read together, by the whole team.
        let checked = proposed && verification.status > Status::Rejected && context.has_model() && job.work.is_none();
        if checked && let Some(objection) = self.objection(context, finding, &patch).await {
            (verification.status, verification.reason) = (Status::Rejected, objection);
        }
        let head = &context.change.head;
        let changed = head.patched(patch.as_bytes()).ok().and_then(|patched| head.differences(&patched).ok());
        let bases = changed.into_iter().flatten().map(|(path, old, _)| (path, old.map(|blob| blob.id()))).collect();

        let mut all = self.best.lock().unwrap();
        let (best, tried) = all.entry(finding.to_owned()).or_default();
        tried.insert(digest);
        if (proposed || verification.status == Status::Rejected)
            && best.as_ref().is_none_or(|best| best.verification.status <= verification.status)
        {
            *best = Some(Fix {
                finding: finding.to_owned(),
                patch,
                attempts: 0,
                conflicts: Vec::new(),
                checked,
                bases,
                verification: verification.clone(),
            });
        }
        verification
    }

    /// Has a checker read a patch, once. A patch that none could read is not proposed either.
    async fn objection(&self, context: &Arc<Context>, id: &str, patch: &str) -> Option<String> {
        let key = (id.to_owned(), blake3::hash(patch.as_bytes()));
        if let Some(known) = self.objections.lock().unwrap().get(&key) {
            return known.clone();
        }
        let finding = context.ledger.lock().unwrap().get(id).map(|entry| entry.finding.clone())?;
        let work = format!(
            "# What it is to fix\n{:?} line {}: {}\n{}\n\n# The patch\n{patch}",
            finding.path, finding.line, finding.title, finding.body
        );
        let job = Job { finding: Some(id.to_owned()), work: Some(work), ..Job::new(context.agent(team::CHECKER)?) };
        let objection = match agent::run(context, job).await {
            Ok(outputs) => {
                outputs.get("objection").map(|reason| format!("a second reviewer objects: {}", shorten(reason, 1000)))
            }
            Err(why) => Some(format!("no second reviewer could read it: {why}")),
        };
        self.objections.lock().unwrap().insert(key, objection.clone());
        objection
    }

    /// Marks the proposed fixes that do not apply on top of one another, and tests the others together.
    async fn mark_conflicts(&self, head: &Snapshot, findings: &[String]) {
        let proposed =
            findings.iter().filter_map(|id| self.best_for(id)).filter(|fix| fix.verification.status.is_proposed());
        let alike: Vec<Fix> = proposed.collect();
        // Two findings can have the same fix, which is applied once.
        let mut seen = HashSet::new();
        let proposed: Vec<&Fix> = alike.iter().filter(|fix| seen.insert(&fix.patch)).collect();
        let (mut pairs, mut together): (Vec<(&Fix, &Fix)>, Vec<&Fix>) = Default::default();
        for (index, fix) in proposed.iter().copied().enumerate() {
            let clashes = |other: &&Fix| head.patched(format!("{}{}", other.patch, fix.patch).as_bytes()).is_err();
            pairs.extend(proposed[..index].iter().copied().filter(clashes).map(|other| (other, fix)));
            together.extend((!together.iter().any(clashes)).then_some(fix));
        }
        let all: String = together.iter().map(|fix| fix.patch.as_str()).collect();
        // Finding the guilty ones would take a run for each pair, so all are marked.
        if together.len() > 1
            && !self.verifier.verify(all.as_bytes()).await.is_ok_and(|result| result.status.is_proposed())
        {
            pairs.extend(
                together
                    .iter()
                    .enumerate()
                    .flat_map(|(index, fix)| together[..index].iter().map(|other| (*other, *fix))),
            );
        }
        let mut best = self.best.lock().unwrap();
        for (one, other) in pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            let others = alike.iter().filter(|fix| fix.patch == other.patch).map(|fix| fix.finding.clone());
            for fix in best.values_mut().filter_map(|(fix, _)| fix.as_mut()).filter(|fix| fix.patch == one.patch) {
                fix.conflicts.extend(others.clone());
            }
        }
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

/// Runs a fixer on each finding that it has a chance with, worst first. If they were `asked` for,
/// even slight ones get a model, and even where no test can run.
pub(crate) async fn propose(context: &Arc<Context>, options: &Options, asked: bool) -> Result<()> {
    let view = context.view(&context.settings.policy.agent(team::FIXER).grants);
    // A leaked credential has to be revoked, which no patch does.
    let mut candidates: Vec<(String, bool, String)> = (context.ledger.lock().unwrap().standing().into_iter())
        .filter(|entry| entry.finding.agent != rules::SECRETS && !view.hides(&entry.finding.path))
        .filter(|entry| {
            !entry.suggestion.is_empty()
                || (context.has_model() && (asked || entry.finding.severity >= Severity::Warning))
        })
        .map(|entry| (entry.finding.id.clone(), !entry.suggestion.is_empty(), entry.finding.path.clone()))
        .collect();
    keep_within_limit(context, &mut candidates, "fix");
    let (false, Some(fixer)) = (candidates.is_empty(), context.agent(team::FIXER)) else { return Ok(()) };
    let paths: Vec<String> = candidates.iter().map(|(.., path)| path.clone()).collect();
    if ready(context, options, &paths).await?.is_none() && !asked {
        candidates.retain(|(_, has_suggestion, _)| *has_suggestion);
    }
    let ids: Vec<String> = candidates.into_iter().map(|(id, ..)| id).collect();
    join_all(ids.iter().map(|id| agent::run(context, Job { finding: Some(id.clone()), ..Job::new(fixer) }))).await;
    let Some(fixes) = context.fixes.get() else { return Ok(()) };
    if tokio::time::timeout_at(context.deadline.into(), fixes.mark_conflicts(&context.change.head, &ids)).await.is_err()
    {
        context.note("the review's time ran out before the fixes were tested together".into());
    }
    Ok(())
}

pub(crate) fn keep_within_limit<T>(context: &Context, candidates: &mut Vec<T>, what: &str) {
    let limit = context.settings.review.max_fixes.unwrap_or(DEFAULT_MAX_FIXES);
    if candidates.len() > limit {
        context.note(format!(
            "no {what} was tried for {} past the setting `review.max_fixes`",
            count(candidates.len() - limit, "finding")
        ));
        candidates.truncate(limit);
    }
}

/// Sets testing up, once.
pub(crate) fn set_up<'a>(context: &'a Context, options: &Options) -> Result<&'a Fixes> {
    if let Some(fixes) = context.fixes.get() {
        return Ok(fixes);
    }
    // Tests' output goes to these agents' models, so tests see only what all may.
    let readers = context.agents.iter().filter(|agent| matches!(agent.role, Role::Prover | Role::Fixer));
    let views: Vec<View> =
        readers.map(|agent| context.view(&context.settings.policy.agent(&agent.name).grants)).collect();
    let view = View::new(context.change.head.clone(), move |path| views.iter().any(|view| view.hides(path)));
    let observer = context.observer.clone();
    let tools =
        Tools { sandbox: context.sandbox.clone(), progress: Arc::new(move |text| observer(Event::Progress(text))) };
    let verifier = Verifier::new(tools, view, context.settings.policy.code().limits, options.clone())?;
    let (tested, best, objections) = Default::default();
    Ok(context.fixes.get_or_init(|| Fixes {
        verifier,
        allow_test_edits: options.allow_test_edits,
        tested,
        best,
        objections,
    }))
}

/// Runs the tests for the languages of `paths` as they are, and returns nothing if they cannot run here.
pub(crate) async fn ready<'a>(context: &'a Context, options: &Options, paths: &[String]) -> Result<Option<&'a Fixes>> {
    let fixes = set_up(context, options)?;
    // Past the deadline, each agent ends at once and says so.
    if let Ok(prepared) = tokio::time::timeout_at(context.deadline.into(), fixes.verifier.prepare(paths)).await
        && let Some(reason) = prepared?
    {
        context.note(format!("no fix can be tested here, so none is proposed: {reason}"));
        return Ok(None);
    }
    Ok(Some(fixes))
}
