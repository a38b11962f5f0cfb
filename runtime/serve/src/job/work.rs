//! Does a job's work through the use cases that the commands `review`, `respond` and `task` call too.

use std::fs::File;
use std::sync::Arc;
use std::time::Instant;

use palisade_app::publish::{self, Outcome};
use palisade_app::respond::{self, Responded};
use palisade_app::review::{self, Keep, Review, Reviewed};
use palisade_app::{Caller, ModelChoice, Operator, Team, Testing, record, task};
use palisade_forge::{Conversation, Options, Place, Published};
use palisade_report::{Diff, FORMAT, Record, Response, Responses, Usage, Verdict, render};
use palisade_secrets::Masked;

use super::instance::Instance;
use super::mirror::{Ends, Mirror};
use crate::data::{self, RepositoryFolder};
use crate::error::{Error, Result};
use crate::forge_access;
use crate::protocol::{Ending, FromJob, Order, SEE_THE_DASHBOARD, TeamFlags, note};
use crate::subject::Work;

/// The page of a larger change is kept without its diff.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// The team that `flags` name. It is refused if its settings would let a fork's tests run natively.
pub(crate) fn team(caller: &Caller, flags: &TeamFlags) -> Result<Team> {
    let TeamFlags { model, no_model, policy, config, agents } = flags.clone();
    let operator = Operator { policy, config, meter: None };
    if operator.settings(caller)?.native {
        return Err(Error::setup(
            "`tests.native` would hold for forks too; for the service, set `native = true` under [[serve.repositories]]",
        ));
    }
    let models = if no_model { ModelChoice::None } else { model.map_or(ModelChoice::Configured, ModelChoice::One) };
    Ok(Team { models, operator, agents })
}

pub(super) async fn carry_out(caller: &Caller, order: &Order, instance: &Arc<Instance>) -> Result<Ending> {
    let folder = order.data.of(&order.repository);
    let _in_use = data::lock(&folder.lock_file(), File::try_lock_shared).await?;
    let environment = forge_access::for_repository(&caller.environment, order.repository.name(), &order.token)
        .with([("PALISADE_CACHE_DIR", folder.cache(None)), ("PALISADE_SLOTS_DIR", order.data.slots())]);
    // The forge tells all that a pipeline's variables would, and this token can write even for a fork.
    let mut place = forge_access::place(&environment)?;
    (place.pull, place.head, place.is_fork) = (Some(order.number), None, false);
    place.description.clear();
    let job = Job {
        caller: Caller { environment, ..caller.clone() },
        order,
        instance,
        folder,
        place,
        started: Instant::now(),
    };
    let ending = if order.work == Work::Task { job.go_on_with_task().await } else { job.attend_to_pull().await };
    if let Err(error) = &ending {
        job.announce(error).await;
    }
    ending
}

struct Job<'a> {
    caller: Caller,
    order: &'a Order,
    instance: &'a Arc<Instance>,
    folder: RepositoryFolder,
    place: Place,
    started: Instant,
}

impl Job<'_> {
    fn team(&self) -> Result<Team> {
        let mut team = team(&self.caller, &self.order.team)?;
        team.operator.meter = Some(self.instance.clone());
        Ok(team)
    }

    fn testing(&self, is_fork: bool) -> Testing {
        let native = self.order.treatment.native && !is_fork;
        Testing { native, checkout: self.order.checkout.clone(), ..Testing::default() }
    }

    fn publishing(&self) -> Options {
        Options {
            approve: self.order.treatment.approve,
            shadow: self.order.treatment.shadow,
            dry_run: false,
            outrank_earlier: true,
        }
    }

    async fn attend_to_pull(&self) -> Result<Ending> {
        let conversation = Conversation::read(&self.place, self.order.number).await?;
        let pull = conversation.pull();
        self.instance.tell(&FromJob::Head(pull.head.clone()));
        // This needs no lease, because it does no harm if two instances do it.
        if !pull.is_closed {
            conversation.withdraw_outdated_approval(&self.place, self.order.number).await?;
        }
        let must_review = self.order.work == Work::Review;
        if pull.is_closed || (!must_review && !conversation.wants_review() && conversation.questions().is_empty()) {
            return self.post_answers(&self.place, &self.without_a_model(&conversation), pull.is_closed).await;
        }

        let mirror = Mirror::new(&self.folder, &self.place, &self.caller.environment);
        let Some(Ends { base, head }) = mirror.fetch_pull(self.order.number, pull).await? else {
            return Err(Error::Fetch(format!("it does not serve the commit {} yet, or any longer", pull.head)));
        };
        let mut place = self.place.clone();
        (place.head, place.bases) = (Some(head), vec![base]);
        place.complete(pull);
        let cache = self.folder.cache(pull.is_fork.then_some(self.order.number));
        let environment = self.caller.environment.in_folder(&mirror.path).with([("PALISADE_CACHE_DIR", cache)]);
        let caller = Caller { environment, ..self.caller.clone() };
        let wanted = self.review(pull.is_fork)?;

        let responded = if must_review {
            Responded::Reviewed(Box::new(review::review_at(&caller, &wanted, Some(&place), Some(&conversation)).await?))
        } else {
            respond::respond_at(&caller, &wanted, &place, &conversation).await?
        };
        match responded {
            Responded::Reviewed(reviewed) => self.post_review(&place, &reviewed).await,
            Responded::Answered(responses) => self.post_answers(&place, &responses, pull.is_closed).await,
        }
    }

    /// The responses where nothing is asked or the pull request is closed. A merged one has no diff left to read.
    fn without_a_model(&self, conversation: &Conversation) -> Masked<Responses> {
        let questions = conversation.questions().into_iter().map(|question| question.comment);
        let text = "This pull request is closed, so Palisade no longer reads it.";
        let refuse = |comment| Response { comment, text: text.into(), usage: Usage::default() };
        let responses = conversation.calls_for_review().into_iter().chain(questions).map(refuse).collect();
        Masked::document(Responses { format: FORMAT, pull: self.place.pull_id(), responses })
    }

    fn review(&self, is_fork: bool) -> Result<Review> {
        let (mut team, mut fix) = (self.team()?, self.order.treatment.fix);
        if is_fork && !self.order.treatment.forks {
            (team.models, fix) = (ModelChoice::None, false);
        }
        let keep = Keep::In(self.order.scratch.join("run"));
        Ok(Review { team, fix, testing: self.testing(is_fork), cache: true, keep, ..Review::default() })
    }

    async fn post_review(&self, place: &Place, reviewed: &Reviewed) -> Result<Ending> {
        self.instance.lease().await;
        let Reviewed { report, diff, responses, .. } = reviewed;
        let published = match publish::post(&self.caller, place, report, diff, Some(responses), self.publishing()).await
        {
            Err(palisade_forge::Error::Moved) => return Ok(Ending::Moved),
            published => published?,
        };
        let mut record = record::of(self.order.repository.name(), self.order.number, &published, Some(report));
        if let Some(review) = &mut record.review {
            review.millis = self.started.elapsed().as_millis() as u64;
        }
        let mut page = render::html(report, diff);
        if page.len() > MAX_PAGE_BYTES {
            page = render::html(report, &Diff { format: FORMAT, pull: None, files: Vec::new() });
        }
        self.instance.tell(&FromJob::Record { record: Box::new(record), page: Some(page) });
        Ok(ending_of(&published, &report.failures))
    }

    async fn post_answers(&self, place: &Place, responses: &Masked<Responses>, is_closed: bool) -> Result<Ending> {
        self.instance.lease().await;
        let (repository, number) = (self.order.repository.name().to_owned(), self.order.number);
        let (record, ending) = match publish::answers(&self.caller, place, responses, self.publishing()).await? {
            Outcome::Published(published) => {
                (record::of(&repository, number, &published, None), ending_of(&published, &[]))
            }
            Outcome::ForgeDown(why) => return Ok(Ending::Postponed(note(&why))),
            Outcome::Answered(_) | Outcome::Skipped(_) => (
                Record { format: FORMAT, repository, number, review: None, findings: None, is_closed },
                Ending::Done(String::new()),
            ),
        };
        self.instance.tell(&FromJob::Record { record: Box::new(record), page: None });
        Ok(ending)
    }

    /// Tells the pull request or the issue that the work was not done, since no failed pipeline would.
    async fn announce(&self, error: &Error) {
        use palisade_app::Error::{File, Review, Task};
        let cause = match error {
            _ if error.may_pass() => return,
            Error::Forge(_) if self.order.work != Work::Review => return,
            // Only a mistake in the repository's own files is for its readers. Any other may name this machine's paths.
            Error::App(File(mistake) | Review(palisade_review::Error::File(mistake)))
                if mistake.file.starts_with(".palisade/") =>
            {
                mistake.to_string()
            }
            Error::App(Task(palisade_task::Error::Refused(refusal))) => refusal.to_string(),
            _ => SEE_THE_DASHBOARD.to_owned(),
        };
        self.instance.lease().await;
        if let Err(error) =
            palisade_forge::announce_failure(&self.place, self.order.work.topic_of(self.order.number), &cause).await
        {
            self.caller.progress.warn(&format!("the failure could not be posted: {error}"));
        }
    }

    /// A task stores its state on the forge as it goes, so it holds a lease throughout.
    async fn go_on_with_task(&self) -> Result<Ending> {
        let repository = self.order.scratch.join("task.git");
        Mirror::new(&self.folder, &self.place, &self.caller.environment).clone_default_branch(&repository).await?;
        // As in a pipeline, only comments can start a task or approve its documents.
        let environment = self.caller.environment.in_folder(&repository).with([("CI", "true")]);
        let action = task::Action::Continue { pull_request: true, team: self.team()?, testing: self.testing(false) };
        let command = task::Command { action, issue: Some(self.order.number), id: None, dir: None };
        self.instance.lease().await;
        match task::task(&Caller { environment, ..self.caller.clone() }, command).await {
            Ok(task::Outcome { stopped: None, .. }) => Ok(Ending::Done(String::new())),
            Ok(task::Outcome { stopped: Some(why), .. }) => Err(Error::Stopped(why)),
            Err(palisade_app::Error::Task(palisade_task::Error::Refused(
                why @ palisade_task::Refusal::OrderDoesNotCount { .. },
            ))) => Ok(Ending::Done(note(&why.to_string()))),
            Err(error) => Err(error.into()),
        }
    }
}

/// A review that is incomplete, or that the forge took only in part, is listed among the failures.
fn ending_of(published: &Published, failures: &[String]) -> Ending {
    if !published.refused.is_empty() {
        Ending::Failed(note(&format!("the forge refused to {}", published.refused.join("; to "))))
    } else if let Some(failure) = failures.first() {
        Ending::Failed(note(&format!("the review is posted, and incomplete: {failure}")))
    } else if published.verdict == Verdict::Block && !published.blocks {
        Ending::Done("block, which is lifted or in shadow mode".into())
    } else {
        Ending::Done(published.verdict.to_string())
    }
}
