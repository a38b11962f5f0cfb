//! What a pull request tells the run that is about to start: the earlier review, and what people ask for.

use palisade_report::{Dispute, Report, Usage, shorten};

use crate::pull_state::PullState;
use crate::requests::Request;
use crate::wish::Wish;
use crate::{Comment, Place, Pull, Result, Stance, plan};

const MAX_COMMENT_BYTES: usize = 4000;
const COMMENTS_SHOWN: usize = 8;

/// A comment that a model is to answer.
pub struct Question {
    /// Its id.
    pub comment: String,
    /// Whether it asks for a description of the change.
    pub asks_for_description: bool,
    /// The file that its thread is on.
    pub path: Option<String>,
    /// The comments that lead up to it, and then itself, each with the name of its writer.
    pub said: Vec<(String, String)>,
}

/// A pull request as it was when a run began.
pub struct Conversation(PullState);

impl Conversation {
    /// Reads the pull request `number`.
    pub async fn read(place: &Place, number: u64) -> Result<Self> {
        Ok(Self(PullState::read(&*place.connect()?, number, place.account.as_deref()).await?))
    }

    /// The pull request itself.
    pub fn pull(&self) -> &Pull {
        &self.0.pull
    }

    /// The review that is kept in the summary.
    pub fn earlier_review(&self) -> Option<Report> {
        self.0.summary().and_then(|(_, state)| state.report)
    }

    /// Withdraws Palisade's approval if that is of another commit, or for another target.
    pub async fn withdraw_outdated_approval(&self, place: &Place, number: u64) -> Result<()> {
        let PullState { pull, account, stance, .. } = &self.0;
        let is_current = self
            .0
            .summary()
            .is_some_and(|(_, state)| state.head.starts_with(&pull.head) && !state.is_retargeted(&pull.target));
        if *stance != Stance::Approve || is_current {
            return Ok(());
        }
        place.connect()?.take_stance(number, account, &pull.head, Stance::Neutral).await
    }

    /// The replies that dispute a finding, and await an answer.
    pub fn disputes(&self) -> Vec<Dispute> {
        self.0.disputes()
    }

    /// Whether a dispute awaits an answer, from someone who may have Palisade spend money on it.
    /// During a pause it starts no review, and is answered as a question.
    pub fn is_disputed(&self) -> bool {
        let disputes = self.disputes();
        !self.is_paused()
            && self.0.open_requests().iter().any(|request| disputes.iter().any(|it| it.comment == request.comment.id))
    }

    /// Whether a comment calls for a review, or disputes a finding.
    pub fn wants_review(&self) -> bool {
        !self.calls_for_review().is_empty() || self.is_disputed()
    }

    /// Whether people have paused the reviews of new commits.
    pub fn is_paused(&self) -> bool {
        self.0.is_paused()
    }

    /// What all runs on it have cost.
    pub fn usage(&self) -> Usage {
        let mut usage = self.0.usage_of_responses();
        usage += self.0.summary().map(|(_, state)| state.usage).unwrap_or_default();
        usage
    }

    /// The ids of the comments that wait for a review.
    pub fn calls_for_review(&self) -> Vec<String> {
        let is_a_call =
            |request: &Request| request.wish == Wish::Review || (request.wish == Wish::Resume && !self.is_paused());
        self.0.open_requests().into_iter().filter(is_a_call).map(|request| request.comment.id.clone()).collect()
    }

    /// The questions that wait. A dispute is among them, for when no review answers it.
    pub fn questions(&self) -> Vec<Question> {
        let is_for_a_model = |request: &Request| matches!(request.wish, Wish::Question | Wish::Describe);
        self.0.open_requests().into_iter().filter(is_for_a_model).map(|request| self.question(&request)).collect()
    }

    /// `report` without the findings that people have dismissed, and with the verdict that is left.
    pub fn without_dismissed(&self, report: &Report) -> Report {
        plan::without_dismissed_findings(report, &self.0)
    }

    fn question(&self, Request { comment, thread, wish }: &Request) -> Question {
        let all = thread.map_or(&self.0.comments, |thread| &thread.comments);
        let earlier = all.iter().take_while(|other| other.id != comment.id);
        let is_palisades = |other: &Comment| other.is_palisades(&self.0.account);
        // A stranger's words are not shown, so that they cannot steer an answer.
        let mut shown: Vec<_> = earlier.filter(|other| is_palisades(other) || self.0.may_ask(other)).collect();
        if shown.len() > COMMENTS_SHOWN {
            shown.drain(1..=shown.len() - COMMENTS_SHOWN);
        }
        let said = shown.into_iter().chain([*comment]).map(|other| {
            let (name, text) = if is_palisades(other) {
                ("Palisade", other.body.split_once('\n').unwrap_or_default().1)
            } else {
                (other.name.as_str(), other.body.as_str())
            };
            (name.to_owned(), shorten(text.trim(), MAX_COMMENT_BYTES))
        });
        Question {
            comment: comment.id.clone(),
            asks_for_description: *wish == Wish::Describe,
            path: thread.map(|thread| thread.path.clone()),
            said: said.collect(),
        }
    }
}
