//! Holds a job's call to a model back until the budgets and the provider's limits admit it.
//!
//! Of each repository, only one call to a provider asks the database at a time. That keeps the database free for
//! webhooks, and a repository with many calls from crowding out one with few.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use palisade_gateway::PlannedCall;
use tokio::sync::Notify;

use super::context::{Context, once_the_database_is_up};
use crate::store::jobs::Job;
use crate::store::spending::{self, Admission, Request};

/// A call that another instance settles wakes nobody here.
const PAUSE: Duration = Duration::from_millis(500);

/// A line in which calls wait, first come first served.
type Line = Arc<tokio::sync::Mutex<()>>;

#[derive(Default)]
pub(super) struct Calls {
    /// By repository and provider. The empty repository has the line for the provider's rate.
    lines: Mutex<HashMap<(String, String), Line>>,
    pub settled: Notify,
}

impl Calls {
    fn line(&self, repository: &str, provider: &str) -> Line {
        self.lines.lock().unwrap().entry((repository.to_owned(), provider.to_owned())).or_default().clone()
    }

    /// Returns once the call is admitted, or says why it never will be. That is also so once its job has ended.
    pub(super) async fn admit(
        &self,
        context: &Context,
        job: &Job,
        number: u64,
        call: &PlannedCall,
    ) -> Result<(), String> {
        let request = Request {
            job,
            number: number as i64,
            call,
            own_budget: context.settings.budget_of(&job.repository),
            organisations_budget: context.settings.budget,
        };
        let _first_of_its_repository = self.line(&job.repository, call.provider()).lock_owned().await;
        loop {
            let first_of_all = self.line("", call.provider()).lock_owned().await;
            let mut admission = ask(context, &request).await;
            while let Admission::After(time) = admission {
                tokio::time::sleep(time).await;
                admission = ask(context, &request).await;
            }
            drop(first_of_all);
            match admission {
                Admission::Granted => return Ok(()),
                Admission::Refused(reason) => return Err(reason),
                Admission::AfterOthers | Admission::After(_) => {
                    drop(tokio::time::timeout(PAUSE, self.settled.notified()).await)
                }
            }
        }
    }
}

async fn ask(context: &Context, request: &Request<'_>) -> Admission {
    let admission = once_the_database_is_up(|| spending::admit(&context.database, request)).await;
    admission.unwrap_or_else(|_| Admission::Refused("the service cannot keep account of its budgets".into()))
}
