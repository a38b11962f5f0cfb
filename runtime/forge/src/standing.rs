//! What is on a pull request, and what people have said there.

use std::collections::HashMap;

use palisade_report::Dispute;

use crate::http::unless;
use crate::state::{self, Mark, Summary};
use crate::{Comment, Forge, Pull, Result, Stance, Thread, Topic};

pub(crate) const BREAK_GLASS: &[&str] = &["break glass"];
const WAVE_OFF: &[&str] = &["won't fix", "wont fix", "wontfix", "will not fix", "acknowledged", "ignore"];

pub(crate) struct Standing {
    pub account: String,
    pub pull: Pull,
    pub comments: Vec<Comment>,
    /// Palisade's threads, oldest first.
    pub threads: Vec<(Mark, Thread)>,
    pub stance: Stance,
    /// For each account that matters, whether it has write access, unless the forge would not say.
    pub writers: HashMap<String, Option<bool>>,
}

impl Standing {
    pub(crate) fn empty() -> Self {
        let (account, pull, comments, threads, writers) = Default::default();
        Self { account, pull, comments, threads, stance: Stance::Neutral, writers }
    }

    pub(crate) async fn read(forge: &dyn Forge, number: u64, account: Option<&str>) -> Result<Self> {
        let account = match account {
            Some(account) => account.to_owned(),
            None => forge.account().await?,
        };
        let own = |thread: Thread| Some((thread.comments[0].marker(&account, "finding")?, thread));
        let mut standing = Self {
            pull: forge.read(Topic::Pull(number)).await?,
            comments: forge.comments(Topic::Pull(number)).await?,
            threads: forge.threads(number).await?.into_iter().filter_map(own).collect(),
            stance: forge.stance(number, &account).await?,
            writers: HashMap::new(),
            account: account.clone(),
        };
        let in_threads = standing.threads.iter().flat_map(|(_, thread)| thread.comments.iter().chain(&thread.resolver));
        for comment in standing.comments.iter().filter(|comment| comment.says(BREAK_GLASS)).chain(in_threads) {
            if comment.author != account && !comment.is_bot && !standing.writers.contains_key(&comment.author) {
                standing.writers.insert(comment.author.clone(), unless(&[401, 403], forge.can_write(comment).await)?);
            }
        }
        Ok(standing)
    }

    /// Palisade's summary comment. If its state cannot be read, the comment is still the one to edit.
    pub(crate) fn summary(&self) -> Option<(&Comment, Summary)> {
        let comment = self
            .comments
            .iter()
            .find(|comment| comment.author == self.account && state::marked(&comment.body, "summary").is_some())?;
        Some((comment, comment.marker(&self.account, "summary").unwrap_or_default()))
    }

    /// Whether a person other than the author, with write access, wrote it.
    pub(crate) fn is_from_a_maintainer(&self, comment: &Comment) -> bool {
        comment.author != self.pull.author && self.writers.get(&comment.author) == Some(&Some(true))
    }

    fn has_a_say(&self, comment: &Comment) -> bool {
        !comment.is_bot
            && comment.author != self.account
            && (comment.author == self.pull.author || self.is_from_a_maintainer(comment))
    }

    /// Who has closed a thread, by resolving it or waving it off. A maintainer's word comes first.
    pub(crate) fn closer<'a>(&self, thread: &'a Thread) -> Option<&'a Comment> {
        let waved = thread.comments.iter().filter(|comment| comment.says(WAVE_OFF));
        let closers = waved.chain(thread.resolver.iter().filter(|_| thread.resolved));
        closers.filter(|comment| self.has_a_say(comment)).max_by_key(|comment| self.is_from_a_maintainer(comment))
    }

    /// The last word in each open thread, where that is a person's.
    pub(crate) fn disputes(&self) -> Vec<Dispute> {
        let open = self
            .threads
            .iter()
            .filter(|(mark, thread)| !mark.closed && !thread.resolved && self.closer(thread).is_none());
        let dispute = |(mark, thread): &(Mark, Thread)| {
            let last = thread.comments.last().filter(|last| self.has_a_say(last))?;
            Some(Dispute {
                finding: mark.id.clone(),
                comment: last.id.clone(),
                text: palisade_report::shorten(&last.body, 1000),
            })
        };
        open.filter_map(dispute).collect()
    }
}
