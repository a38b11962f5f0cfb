//! Prepares what the comments on a pull request ask for: answers, and a review if one is called for.
//!
//! It only reads from the forge. Posting is a second step, in `publish`, which also carries out the commands
//! that need no model. With nothing to answer it asks no model, whatever event started it.

use palisade_forge::{Conversation, Place};
use palisade_report::{FORMAT, Responses};
use palisade_secrets::Masked;

use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::review::{self, Review, Reviewed};
use crate::support::kept_run::Keeper;
use crate::support::{questions, repository};

/// What was prepared.
pub enum Responded {
    /// A comment called for a review, or disputed a finding.
    Reviewed(Box<Reviewed>),
    /// Only these answers, which may be none.
    Answered(Masked<Responses>),
}

/// Responds to the pull request of `wanted`, which also says how any review is made.
pub async fn respond(caller: &Caller, wanted: &Review) -> Result<Responded> {
    wanted.team.operator.settings(caller)?;
    let conversation = review::read_conversation(wanted.place.as_ref()).await?;
    let (Some(place), Some(conversation)) = (&wanted.place, &conversation) else {
        return Err(Error::usage("`respond` needs a pull request, and a token that can read it"));
    };
    // A comment's event names no commit, or one that may have been replaced since.
    let mut place = review::completed(place, Some(conversation));
    place.head = Some(conversation.pull().head.clone());
    respond_at(caller, wanted, &place, conversation).await
}

/// Like [`respond`], for a caller that has read the conversation, and has completed the place from it.
pub async fn respond_at(
    caller: &Caller,
    wanted: &Review,
    place: &Place,
    conversation: &Conversation,
) -> Result<Responded> {
    if conversation.wants_review() {
        let reviewed = review::review_at(caller, wanted, Some(place), Some(conversation)).await?;
        return Ok(Responded::Reviewed(Box::new(reviewed)));
    }

    let mut responses = Responses { format: FORMAT, pull: place.pull_id(), responses: Vec::new() };
    let waiting = conversation.questions();
    if !waiting.is_empty() {
        let change = review::read_change(caller, wanted, Some(place))?;
        responses.responses = questions::answer(caller, change, &wanted.team, &waiting, conversation.usage()).await?;
    }
    let (responses, repo) = (Masked::document(responses), repository::open(caller)?);
    if let Some(dir) = wanted.keep.folder(&repo) {
        Keeper::open(&dir, &repo)?.keep_responses(&*responses)?;
    }
    Ok(Responded::Answered(responses))
}
