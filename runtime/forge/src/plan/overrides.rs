//! Weighs the comments that say "break glass", with which a maintainer lifts a block.
//!
//! An override is for the commit that the summary was about when the comment was written, so a later
//! push voids it, as does a new target. A comment from before the summary is about no commit, and is ignored.

use crate::Comment;
use crate::body::short_commit;
use crate::marker::{Override, SummaryState};
use crate::pull_state::{Access, PullState};
use crate::wish::BREAK_GLASS;

/// Stands in place of the commit of an override from before the pull request's target was changed.
const ANOTHER_TARGET: &str = "another target";

#[derive(Default)]
pub(super) struct Overrides {
    /// Every override so far with its commit, whether it counts or not. The summary's marker keeps these.
    pub all: Vec<Override>,
    /// The maintainer whose override is for the commit that is being published.
    pub lifted_by: Option<String>,
    /// What came of each, for the summary.
    pub notes: Vec<String>,
}

impl Overrides {
    /// The overrides on a pull request whose summary holds `earlier`, as they bear on the commit `head`.
    pub(super) fn read(pull_state: &PullState, earlier: &SummaryState, head: &str) -> Self {
        let mut overrides = Self::default();
        let Some((summary, _)) = pull_state.summary() else { return overrides };
        for comment in pull_state.comments.iter().skip_while(|comment| comment.id != summary.id) {
            if !comment.says(BREAK_GLASS) {
                continue;
            }
            let commit = match earlier.overrides.iter().find(|known| known.comment == comment.id) {
                _ if earlier.is_retargeted(&pull_state.pull.target) => ANOTHER_TARGET,
                Some(known) => &known.head,
                None => &earlier.head,
            };
            if commit == head && pull_state.is_from_a_maintainer(comment) {
                overrides.lifted_by.get_or_insert(comment.name.clone());
            }
            overrides.notes.push(note(pull_state, comment, commit, head));
            overrides.all.push(Override { comment: comment.id.clone(), head: commit.to_owned() });
        }
        overrides
    }
}

/// Says what came of `comment`, which is an override for `commit`.
fn note(pull_state: &PullState, comment: &Comment, commit: &str, head: &str) -> String {
    let name = &comment.name;
    let refused = |reason: &str| format!("\"break glass\" from {name} is refused: {reason}");
    if comment.author == pull_state.pull.author {
        return refused("the author cannot override their own review");
    }
    match pull_state.access_of(comment) {
        Access::Write if commit == head => format!("{name} broke the glass, so this commit is not blocked"),
        Access::Write if commit == ANOTHER_TARGET => format!("{name} broke the glass for another target branch"),
        Access::Write => {
            format!("{name} broke the glass for {}, which does not cover this commit", short_commit(commit))
        }
        Access::NoWrite => refused("they have no write access"),
        Access::Unknown => {
            refused("Palisade's token may not ask the forge who has write access; give it an administrator's token")
        }
    }
}
