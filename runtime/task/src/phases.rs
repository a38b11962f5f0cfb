//! Takes a task from one approval to the next.

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use palisade_change::Change;
use palisade_review::{Request, Workshop};

use crate::state::write;
use crate::{Error, Phase, Result, Task, documents};

/// Makes the request for a change, with the operator's models, policy and runners.
pub type Requests<'a> = &'a dyn Fn(Change) -> LocalBoxFuture<'a, std::result::Result<Request, String>>;

impl Task {
    /// Does the work that the approvals so far allow.
    pub async fn advance(&mut self, requests: Requests<'_>) -> Result<()> {
        self.require_open()?;
        self.require_approvals()?;
        let missing = Phase::GATED.into_iter().find(|phase| !self.dir.join(phase.document()).exists());
        self.state.phase = missing.unwrap_or(Phase::Done);
        let Some(phase) = missing else { return self.place_branch().and_then(|_| self.save()) };
        self.save()?;
        let document =
            if phase == Phase::Implement { self.implement(requests).await } else { self.draft(phase, requests).await };
        let written = document.and_then(|document| Ok(write(&self.dir.join(phase.document()), document.as_bytes())?));
        if matches!(written, Ok(()) | Err(Error::Stopped(_))) {
            self.forget_replies();
        }
        self.save().and(written)
    }

    pub(crate) async fn request(&self, change: Change, requests: Requests<'_>) -> Result<Request> {
        Ok(Request { replies: Some(Arc::new(self.replies())), ..requests(change).await.map_err(Error::Refused)? })
    }

    /// Agents on the commit `tip`, under the settings of the task's base.
    pub(crate) async fn workshop(&self, tip: &str, requests: Requests<'_>) -> Result<Workshop> {
        let mut request =
            self.request(Change::none(&self.repo, &self.state.base, self.repo.snapshot(tip)?)?, requests).await?;
        // A person has approved each file that a writer may change.
        request.fix.iter_mut().for_each(|options| options.allow_test_edits = true);
        Ok(Workshop::open(request).await?)
    }

    pub(crate) async fn close(&mut self, workshop: Workshop) {
        workshop.close().await.iter().for_each(|agent| self.state.usage += agent.usage);
    }

    /// The specification, and each approved document before `phase` with what its approver said.
    pub(crate) fn background(&self, phase: Phase) -> Result<String> {
        let mut text = format!("# The specification\n\n{}\n", self.state.specification);
        for earlier in Phase::GATED.into_iter().filter(|earlier| *earlier < phase) {
            let document: Vec<String> =
                self.read(earlier)?.unwrap_or_default().lines().skip(1).map(palisade_report::inert::plain).collect();
            text += &format!("\n# {}, which a person approved\n{}\n", earlier.document(), document.join("\n"));
            text.extend(
                self.approval(earlier)
                    .filter(|approval| !approval.note.is_empty())
                    .map(|approval| format!("\nThey added: {}\n", approval.note)),
            );
        }
        Ok(text)
    }

    async fn draft(&mut self, phase: Phase, requests: Requests<'_>) -> Result<String> {
        let agent = if phase == Phase::Clarify { "researcher" } else { "planner" };
        let workshop = self.workshop(&self.state.base, requests).await?;
        let delivered = workshop.ask(agent, self.background(phase)?).await;
        self.close(workshop).await;
        let outputs = delivered?.map_err(|why| Error::Stopped(format!("the {agent} did not finish: {why}")))?;
        Ok(if phase == Phase::Clarify { documents::clarification } else { documents::plan }(
            &self.state.title,
            &outputs,
        ))
    }
}
