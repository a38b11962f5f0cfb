//! Runs single agents on one tree, outside any review. Tasks draft and write their steps with this.

use palisade_agent::{Job, Outputs, Services, Unfinished};
use palisade_report::{AgentRecord, Fix};
use palisade_verify::Verifier;

use crate::error::{Error, Result};
use crate::fixes::Fixes;
use crate::instruments::Instruments;
use crate::plan::Plan;
use crate::request::Request;
use crate::session::{Evidence, Session};
use crate::subject::Subject;

/// What an agent made, or why it made nothing. Unlike an [`Error`], this is worth another try.
pub type Delivery<T> = std::result::Result<T, Unfinished>;

/// Runs agents one job at a time, on the head of a request's change.
pub struct TaskAgents {
    subject: Subject,
    session: Session,
}

impl TaskAgents {
    /// Loads the agents. None of them runs until it is given a job.
    pub async fn open(request: Request) -> Result<Self> {
        let (sandbox, observer, started) = (request.sandbox.clone(), request.observer.clone(), request.started);
        let subject =
            Subject::read(Request { testing: Some(request.testing.unwrap_or_default()), fix: true, ..request })?;
        if !subject.has_model() {
            let message = "this needs a model; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model";
            return Err(Error::Setup(message.into()));
        }
        let instruments = Instruments::new(&subject, sandbox, observer, started)?;
        let session = Session::start(&subject, &Plan::of(&subject)?, instruments, Evidence::default()).await?;
        Ok(Self { subject, session })
    }

    /// Has the assistant called `agent` do `work`.
    pub async fn ask(&self, agent: &str, work: String) -> Result<Delivery<Outputs>> {
        self.run(Job { work: Some(work), ..self.job_for(agent)? }, Services::default()).await
    }

    /// Has the fixer called `agent` do `work` on the files in `scope`, and returns the best patch
    /// that it submitted. `id` must differ for each call.
    pub async fn write(
        &self,
        agent: &str,
        id: &str,
        work: String,
        scope: Vec<String>,
    ) -> Result<Delivery<(Fix, Outputs)>> {
        let job = Job { finding: Some(id.into()), work: Some(work), scope: Some(scope), ..self.job_for(agent)? };
        let judge = self.fixes().judge(&self.subject, &self.session.executor);
        let delivery = self.run(job, Services { judge: Some(&judge), ..Services::default() }).await?;
        Ok(delivery.and_then(|outputs| match self.fixes().best_for(id) {
            Some(fix) => Ok((fix, outputs)),
            None => Err(Unfinished("it submitted nothing".into())),
        }))
    }

    /// Judges patches to the head.
    pub fn verifier(&self) -> &Verifier {
        &self.fixes().verifier
    }

    /// Ends its process, and returns the record of each run.
    pub async fn close(self) -> Vec<AgentRecord> {
        self.session.finish().await.log.runs.into_iter().map(|run| run.record).collect()
    }

    fn fixes(&self) -> &Fixes {
        self.session.fixes.as_ref().expect("`open` always turns testing on")
    }

    fn job_for(&self, name: &str) -> Result<Job> {
        self.subject.agent(name).map(Job::new).ok_or_else(|| Error::Setup(format!("there is no agent `{name}`")))
    }

    async fn run(&self, job: Job, services: Services<'_>) -> Result<Delivery<Outputs>> {
        let executor = &self.session.executor;
        Ok(executor.log().unless_stopped(executor.run(job, services)).await?)
    }
}
