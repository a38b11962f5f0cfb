//! Says on a pull request or an issue that Palisade could not do its work, where no failed pipeline would show that.

use crate::body::short_commit;
use crate::{Comment, Forge, Place, Result, Section, Stance, Topic, marker};

/// Withdraws any approval of Palisade's, and gives `cause` in a comment. A later failure rewrites that comment.
pub async fn announce_failure(place: &Place, topic: Topic, cause: &str) -> Result<()> {
    let forge = place.connect()?;
    let account = match &place.account {
        Some(account) => account.clone(),
        None => forge.account().await?,
    };
    let (heading, remedy) = match topic {
        Topic::Pull(number) => {
            let head = forge.read(topic).await?.head;
            if forge.stance(number, &account).await? == Stance::Approve {
                forge.take_stance(number, &account, &head, Stance::Neutral).await?;
            }
            (format!("Palisade could not review {}", short_commit(&head)), "push again or comment `/palisade review`")
        }
        Topic::Issue(_) => ("Palisade could not go on with this task".to_owned(), "comment `/palisade continue`"),
    };
    let section =
        Section { heading: heading.into(), text: format!("{cause}\n\nOnce that is mended, {remedy}.").into() };
    let comments = forge.comments(topic).await?;
    // On an issue each order gets its own answer, since the documents of its task come between.
    let earlier = standing_notice(&account, &comments).filter(|_| matches!(topic, Topic::Pull(_)));
    forge.write(topic, earlier, &forge.dialect().document(marker::FAILURE, &true, &[section])).await
}

/// Rewrites the notice of a failure among `comments`, now that a review has been posted.
pub(crate) async fn take_back(forge: &dyn Forge, topic: Topic, account: &str, comments: &[Comment]) -> Result<()> {
    let Some(notice) = standing_notice(account, comments) else { return Ok(()) };
    let section = Section { heading: "An earlier review failed".into(), text: "A later one is in the summary.".into() };
    forge.write(topic, Some(notice), &forge.dialect().document(marker::FAILURE, &false, &[section])).await
}

fn standing_notice<'a>(account: &str, comments: &'a [Comment]) -> Option<&'a str> {
    let notice = comments.iter().find(|comment| comment.marker(account, marker::FAILURE) == Some(true))?;
    Some(&notice.id)
}
