//! `reviewers`: the coordinator's hold on the team and on its findings.

use futures::FutureExt;
use futures::future::join_all;
use palisade_contract::reviewers::{Assignment, Reviewer};
use palisade_contract::types::Severity;
use palisade_contract::{Answer, host};
use palisade_report::shorten;
use tracing::Instrument;

use super::{Host, invalid, reason, severity_in};
use crate::agent::{self, Job};
use crate::team::Role;

impl host::Reviewers for Host<'_> {
    async fn team(&mut self) -> Answer<Vec<Reviewer>> {
        let ended = self.context.ended.lock().unwrap();
        let reviewers = self.context.agents.iter().filter(|agent| agent.role == Role::Reviewer).map(|agent| Reviewer {
            name: agent.name.clone(),
            purpose: agent.purpose.clone(),
            ran: ended.iter().any(|ended| ended.record.name == agent.name),
            extra: Vec::new(),
        });
        Ok(reviewers.collect())
    }

    async fn spawn_reviewers(&mut self, assignments: Vec<Assignment>) -> Answer<()> {
        let context = self.context;
        let job = |Assignment { name, focus, .. }: Assignment| {
            let agent = context.agent(&name).filter(|agent| agent.role == Role::Reviewer);
            let agent = agent.ok_or_else(|| invalid(format!("there is no reviewer `{}`", shorten(&name, 60))))?;
            Ok(Job { focus: focus.map(|focus| shorten(&focus, 1000)), ..Job::new(agent) })
        };
        let jobs = assignments.into_iter().map(job).collect::<Answer<Vec<Job>>>()?;
        self.spend("spawns", jobs.len() as u64, self.rights.grants.spawns, "added reviewers")?;
        let jobs: Vec<Job> = jobs.iter().flat_map(|job| context.jobs_for(job)).collect();
        // In a task of their own, they end and are recorded even if the coordinator's time runs out.
        let shared = context.clone();
        let work = async move { join_all(jobs.into_iter().map(|job| agent::run(&shared, job))).await };
        let work = tokio::spawn(work.in_current_span()).map(drop).boxed().shared();
        context.spawned.lock().unwrap().push(work.clone());
        work.await;
        Ok(())
    }

    async fn dismiss(&mut self, id: String, why: String) -> Answer<()> {
        self.context.ledger.lock().unwrap().dismiss(&id, &self.job.agent.name, reason(&why)?).map_err(invalid)
    }

    async fn regrade(&mut self, id: String, severity: Severity, why: String) -> Answer<()> {
        let severity = self.capped(severity_in(severity));
        self.context
            .ledger
            .lock()
            .unwrap()
            .regrade(&id, &self.job.agent.name, severity, &reason(&why)?)
            .map_err(invalid)
    }

    async fn merge(&mut self, duplicate: String, kept: String, why: String) -> Answer<()> {
        self.context
            .ledger
            .lock()
            .unwrap()
            .merge(&duplicate, &kept, &self.job.agent.name, &reason(&why)?)
            .map_err(invalid)
    }
}
