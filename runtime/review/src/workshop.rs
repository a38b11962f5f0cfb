//! Agents at work on one tree, outside any review.

use std::collections::BTreeMap;
use std::sync::Arc;

use palisade_report::{AgentRecord, Fix};
use palisade_verify::Verifier;

use crate::agent::{self, Delivered, Job};
use crate::context::Context;
use crate::pipeline::{Request, prepare};
use crate::{Error, Result, fixes};

/// What an agent handed over, by name.
pub type Outputs = BTreeMap<String, String>;

/// Runs single agents on the head of a request's change.
pub struct Workshop(Arc<Context>, palisade_verify::Options);

impl Workshop {
    /// A workshop in which nothing has run.
    pub async fn open(request: Request) -> Result<Self> {
        let options = request.fix.clone().unwrap_or_default();
        let (context, _) = prepare(request).await?;
        if !context.has_model() {
            return Err(Error::Setup(
                "this needs a model; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model".into(),
            ));
        }
        Ok(Self(context, options))
    }

    async fn run(&self, agent: &str, job: impl FnOnce(Job) -> Job) -> Result<Delivered> {
        let agent = self.0.agent(agent).ok_or_else(|| Error::Setup(format!("there is no agent `{agent}`")))?;
        self.0.unless_fatal(async { Ok(agent::run(&self.0, job(Job::new(agent))).await) }).await
    }

    /// Has an assistant do `work`. The error inside says why it did not finish.
    pub async fn ask(&self, agent: &str, work: String) -> Result<std::result::Result<Outputs, String>> {
        self.run(agent, |job| Job { work: Some(work), ..job }).await
    }

    /// Has a fixer do `work` on the files in `scope`, and returns the best patch that it submitted.
    pub async fn write(
        &self,
        agent: &str,
        id: &str,
        work: String,
        scope: Vec<String>,
    ) -> Result<std::result::Result<(Fix, Outputs), String>> {
        let fixes = fixes::set_up(&self.0, &self.1)?;
        let delivered = self
            .run(agent, |job| Job { finding: Some(id.into()), work: Some(work), scope: Some(scope), ..job })
            .await?;
        Ok(delivered.and_then(|outputs| Ok((fixes.best_for(id).ok_or("it submitted nothing")?, outputs))))
    }

    /// Judges patches to the head.
    pub fn verifier(&self) -> Result<&Verifier> {
        Ok(&fixes::set_up(&self.0, &self.1)?.verifier)
    }

    /// Ends its process, and returns each run of an agent.
    pub async fn close(self) -> Vec<AgentRecord> {
        self.0.worker.stop().await;
        std::mem::take(&mut *self.0.ended.lock().unwrap()).into_iter().map(|ended| ended.record).collect()
    }
}
