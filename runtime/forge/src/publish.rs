//! Carries a plan out.

use std::time::Duration;

use palisade_report::{Diff, Dispute, Report, Verdict, is_finding_id};

use crate::http::unless;
use crate::plan::{Options, Plan, plan};
use crate::standing::Standing;
use crate::{Error, Forge, Place, Result, Stance, Topic};

const ROUNDS: u64 = 3;

/// What publishing came to.
#[derive(Debug)]
pub struct Published {
    /// The verdict, once people have had their say.
    pub verdict: Verdict,
    /// Whether the pull request is blocked.
    pub blocks: bool,
    /// What was done, or in a dry run would be: a line, and any text that goes with it.
    pub actions: Vec<(String, String)>,
    /// What the forge refused.
    pub warnings: Vec<String>,
}

/// The review that is kept on the pull request, and the replies that await an answer.
pub async fn earlier(place: &Place, number: u64) -> Result<(Option<Report>, Vec<Dispute>)> {
    let standing = Standing::read(&*place.connect()?, number, place.account.as_deref()).await?;
    Ok((standing.summary().and_then(|(_, state)| state.report), standing.disputes()))
}

/// The pull request that the run is for, once that is known to be this pipeline's.
fn belonging(place: &Place, report: &Report, diff: &Diff) -> Result<u64> {
    let refuse = |why: &str| Err(Error::Setup(format!("this run is not published, because {why}")));
    let is_commit = report.head.len() == 40 && report.head.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Where the pipeline names only a commit, the run's number is believed if that pull request has this head.
    let claimed = diff.pull.as_ref().map(|pull| pull.number).filter(|_| place.head.is_some());
    match (place.pull.or(claimed), &diff.pull) {
        _ if report.working_tree => refuse("it reviewed a working tree, and not a commit; name one with --head"),
        _ if !is_commit || !report.findings.iter().all(|finding| is_finding_id(&finding.id)) => {
            refuse("it is not as Palisade writes one")
        }
        _ if place.head.as_ref().is_some_and(|head| !report.head.starts_with(head)) => {
            refuse("it is for another commit than this pipeline")
        }
        (Some(number), Some(pull)) if pull.number != number || pull.repository != place.repository => {
            refuse("it is for another pull request")
        }
        (Some(number), _) => Ok(number),
        (None, _) => refuse("this pipeline is for no pull request; outside one, set PALISADE_PULL"),
    }
}

/// Brings the pull request in line with a run, which is taken as untrusted data.
pub async fn publish(place: &Place, report: &Report, diff: &Diff, options: Options) -> Result<Published> {
    let number = belonging(place, report, diff)?;
    if options.dry_run && !place.has_token() {
        return Ok(describe(&plan(report, diff, &Standing::empty(), Default::default(), options)));
    }
    let forge = place.connect()?;
    let round = || async {
        let standing = Standing::read(&*forge, number, place.account.as_deref()).await?;
        if standing.pull.head.len() < 7 || !report.head.starts_with(&standing.pull.head) {
            return Err(Error::Moved("this run is not published, because the pull request has another head".into()));
        }
        let plan = plan(report, diff, &standing, forge.dialect(), options);
        let warnings = if options.dry_run {
            Vec::new()
        } else {
            carry_out(&*forge, number, &report.head, &standing, &plan).await?
        };
        Ok(Published { warnings, ..describe(&plan) })
    };
    // A request that failed may have been stored, so each round starts by looking.
    for pause in 1..ROUNDS {
        match round().await {
            Err(Error::Down(_)) => tokio::time::sleep(Duration::from_secs(pause * pause)).await,
            result => return result,
        }
    }
    round().await
}

fn describe(plan: &Plan) -> Published {
    let mut actions: Vec<(String, String)> = Vec::new();
    actions.extend(plan.start.iter().map(|inline| {
        (
            format!("comment on {}:{}", inline.path, inline.line.new.or(inline.line.old).unwrap_or(0)),
            inline.body.to_string(),
        )
    }));
    actions.extend(plan.replies.iter().map(|(_, body)| ("answer a reply".into(), body.to_string())));
    actions.extend(plan.close.iter().map(|(_, body)| ("close a thread".into(), body.to_string())));
    actions.extend(plan.stance.map(|stance| (format!("take the stance: {stance:?}").to_lowercase(), String::new())));
    actions.extend(plan.summary.iter().map(|(_, body)| ("write the summary".into(), body.to_string())));
    Published { verdict: plan.verdict, blocks: plan.blocks, actions, warnings: Vec::new() }
}

/// The summary goes last, since its state says that all else was done.
async fn carry_out(
    forge: &dyn Forge,
    number: u64,
    head: &str,
    standing: &Standing,
    plan: &Plan<'_>,
) -> Result<Vec<String>> {
    const BAD_POSITION: &[u16] = &[400, 422];
    let mut warnings = Vec::new();
    for batch in plan.start.chunks(forge.batch()) {
        if batch.len() > 1 && unless(BAD_POSITION, forge.start_threads(number, head, batch).await)?.is_some() {
            continue;
        }
        // A refusal does not say which comment the forge's own diff has no place for.
        for inline in batch {
            if unless(BAD_POSITION, forge.start_threads(number, head, std::slice::from_ref(inline)).await)?.is_none() {
                warnings.push(format!(
                    "the forge has no place for a comment in {}, so it is in the summary alone",
                    inline.path
                ));
            }
        }
    }
    for (thread, body) in &plan.replies {
        forge.reply(number, thread, body).await?;
    }
    for (thread, body) in &plan.close {
        if !thread.resolved && unless(&[403], forge.resolve(number, thread).await)?.is_none() {
            warnings.push("this token may not resolve threads, so they are only marked as closed".into());
        }
        forge.rewrite(number, thread, body).await?;
    }
    if let Some(stance) = plan.stance {
        match forge.take_stance(number, &standing.account, head, stance).await {
            // An approval that outlives its commit is a false green, so that refusal fails the job.
            Err(Error::Refused(_, why)) if standing.stance != Stance::Approve => {
                warnings.push(format!("Palisade's review could not be changed: {why}"))
            }
            other => other?,
        }
    }
    if let Some((id, body)) = &plan.summary {
        forge.write(Topic::Pull(number), *id, body).await?;
    }
    warnings.dedup();
    Ok(warnings)
}
