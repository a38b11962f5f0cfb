//! The rules of the queue, the budgets and the records, on SQLite. The end-to-end tests also run them on PostgreSQL.

use std::time::Duration;

use palisade_gateway::{Amount, PlannedCall};
use palisade_report::{Record, RecordedFinding, RecordedFindings, Severity};
use tempfile::TempDir;

use super::findings::Outcome;
use super::jobs::{self, Accepted, Job};
use super::reviews::{self, Source};
use super::spending::{self, Admission, Request};
use super::statistics::{self, Grouping};
use super::turns::{self, Heartbeat};
use super::{Database, migrate};
use crate::protocol::Ending;
use crate::settings::Budget;
use crate::subject::{Repository, Wanted, Work};

struct Store {
    database: Database,
    share: i64,
    _folder: TempDir,
}

impl Store {
    async fn new(share: i64) -> Self {
        let folder = TempDir::new().unwrap();
        let database = Database::at(None, &folder.path().join("test.sqlite")).unwrap();
        migrate(&database).await.unwrap();
        Self { database, share, _folder: folder }
    }

    async fn deliver(&self, repository: &str, number: i64, work: Work, head: &str) -> Accepted {
        let wanted = Wanted { repository: Repository::new(repository).unwrap(), number, work, head: head.into() };
        jobs::accept(&self.database, &format!("{wanted:?}"), &wanted, self.share).await.unwrap()
    }

    async fn beat(&self, worker: &str, room: usize, takeover: Option<Duration>) -> Vec<Job> {
        turns::beat(&self.database, &Heartbeat { worker, room, takeover, share: self.share }).await.unwrap()
    }

    async fn finish(&self, job: &Job, ending: Ending) {
        turns::finish(&self.database, job, &ending, self.share).await.unwrap();
    }

    /// Each job's work and state, oldest first.
    async fn states(&self) -> Vec<String> {
        let all = jobs::list(&self.database, &jobs::STATES, i64::MAX, 100).await.unwrap();
        all.iter().rev().map(|job| format!("{} {}", job.work, job.state)).collect()
    }
}

fn done() -> Ending {
    Ending::Done(String::new())
}

#[tokio::test]
async fn a_pull_request_has_one_job_at_a_time_and_a_push_replaces_what_it_outdates() {
    let store = Store::new(10).await;
    assert_eq!(store.deliver("team/shop", 1, Work::Review, "aa").await, Accepted::Stored(1));
    assert_eq!(store.deliver("team/shop", 1, Work::Review, "aa").await, Accepted::Repeated);
    assert_eq!(store.deliver("Team/Shop", 1, Work::Respond, "").await, Accepted::Stored(1));
    store.deliver("team/shop", 1, Work::Review, "bb").await;
    let running = store.beat("one", 5, None).await;
    store.deliver("team/shop", 1, Work::Respond, "x").await;
    assert_eq!(store.beat("one", 5, None).await, running);

    store.deliver("team/shop", 1, Work::Review, "cc").await;
    assert_eq!(store.states().await, ["review replaced", "review running", "respond replaced", "review waiting"]);
    assert!(store.beat("two", 5, None).await.is_empty());
    assert_eq!(store.beat("one", 5, None).await[0].is_outdated, 1);
    store.finish(&running[0], Ending::Replaced).await;
    assert_eq!(store.beat("two", 5, None).await[0].head, "cc");
}

#[tokio::test]
async fn repositories_take_turns_and_none_takes_every_place() {
    let store = Store::new(8).await;
    for number in 1..=20 {
        store.deliver("team/busy", number, Work::Review, "aa").await;
    }
    store.deliver("team/quiet", 1, Work::Review, "aa").await;
    assert!(store.beat("one", 3, None).await.iter().any(|job| job.name == "team/quiet"));
    let held = store.beat("one", 100, None).await;
    assert_eq!(held.len(), 9);
    store.finish(&held[0], done()).await;
    assert_eq!(store.beat("one", 100, None).await.len(), 9);
}

#[tokio::test]
async fn a_silent_workers_job_is_taken_over_and_its_late_word_counts_for_nothing() {
    let store = Store::new(10).await;
    store.deliver("team/shop", 1, Work::Review, "aa").await;
    let first = store.beat("one", 1, None).await;
    assert!(store.beat("two", 1, Some(Duration::from_secs(60))).await.is_empty());
    assert_eq!(store.beat("two", 1, Some(Duration::ZERO)).await[0].attempts, 2);
    assert!(store.beat("one", 1, None).await.is_empty());
    store.finish(&first[0], done()).await;
    assert_eq!(store.states().await, ["review running"]);
}

#[tokio::test]
async fn a_review_that_is_postponed_is_not_lost_to_the_comment_behind_it() {
    let store = Store::new(10).await;
    store.deliver("team/shop", 1, Work::Review, "aa").await;
    let review = store.beat("one", 1, None).await;
    store.deliver("team/shop", 1, Work::Respond, "").await;
    store.finish(&review[0], Ending::Postponed("down".into())).await;
    let again = store.beat("one", 1, None).await;
    assert_eq!(again[0].work, "review");

    store.finish(&again[0], Ending::Postponed("down".into())).await;
    assert!(store.beat("one", 1, None).await.is_empty());
    store.deliver("team/shop", 1, Work::Respond, "x").await;
    let last = store.beat("one", 1, None).await;
    assert_eq!(last[0].work, "review");
    store.finish(&last[0], Ending::Failed("broken".into())).await;
    assert!(jobs::retry(&store.database, last[0].id, 10).await.unwrap());
    assert!(!jobs::retry(&store.database, last[0].id, 10).await.unwrap());
    assert_eq!(store.states().await.last().unwrap(), "review queued");
}

#[tokio::test]
async fn calls_in_flight_count_against_every_budget_and_limit() {
    let store = Store::new(10).await;
    store.deliver("team/one", 1, Work::Review, "aa").await;
    store.deliver("team/two", 1, Work::Review, "aa").await;
    let jobs = store.beat("one", 2, None).await;
    let worst_cost = Amount { tokens: 60, usd: 0.0 };
    let call =
        PlannedCall { model: "a/b".into(), concurrency: None, requests_per_minute: None, worst_cost, has_price: false };
    let admit = async |job: usize, number, call: &PlannedCall| {
        let own_budget = Budget { daily_tokens: Some(100), ..Budget::default() };
        let organisations_budget = Budget { monthly_tokens: Some(200), ..Budget::default() };
        spending::admit(&store.database, &Request { job: &jobs[job], number, call, own_budget, organisations_budget })
            .await
            .unwrap()
    };
    assert_eq!([admit(0, 0, &call).await, admit(0, 1, &call).await], [Admission::Granted, Admission::AfterOthers]);
    assert_eq!(admit(1, 0, &PlannedCall { concurrency: Some(1), ..call.clone() }).await, Admission::AfterOthers);
    spending::settle(&store.database, &jobs[0], 0, Amount { tokens: 90, usd: 0.0 }, None).await.unwrap();
    assert!(matches!(admit(0, 1, &call).await, Admission::Refused(why) if why.contains("this repository's daily")));

    let small =
        PlannedCall { requests_per_minute: Some(1), worst_cost: Amount { tokens: 1, usd: 0.0 }, ..call.clone() };
    assert_eq!(admit(1, 0, &PlannedCall { requests_per_minute: Some(1), ..call.clone() }).await, Admission::Granted);
    assert!(matches!(admit(0, 2, &small).await, Admission::After(_)));
    store.finish(&jobs[1], Ending::Replaced).await;
    assert_eq!(spending::largest(&store.database, 0).await.unwrap()[0].today.tokens, 150);
}

#[tokio::test]
async fn a_finding_is_fixed_only_when_a_whole_review_of_another_commit_lacks_it() {
    let store = Store::new(10).await;
    let finding = |id: &str| RecordedFinding {
        id: id.into(),
        agent: id.into(),
        rule: None,
        severity: Severity::Critical,
        is_by_model: true,
    };
    let whole = |head: &str, ids: &[&str]| RecordedFindings {
        head: head.into(),
        standing: ids.iter().copied().map(finding).collect(),
        is_complete: true,
        had_models: true,
        ..RecordedFindings::default()
    };
    let outcomes_after = async |findings, is_closed| {
        let record = Record { format: 1, repository: "team/shop".into(), number: 1, review: None, findings, is_closed };
        reviews::record(&store.database, Source::Ci, &record, None).await.unwrap();
        let all = statistics::findings_since(&store.database, Grouping::Agent, 0).await.unwrap();
        let name =
            |outcomes: &statistics::Outcomes| Outcome::ALL.into_iter().find(|it| outcomes.of(*it) == 1).unwrap().name();
        all.values().map(name).collect::<Vec<_>>().join(" ")
    };
    outcomes_after(Some(whole("1", &["a", "b", "c", "d"])), false).await;
    assert_eq!(outcomes_after(Some(whole("1", &["b", "c", "d"])), false).await, "withdrawn open open open");
    let without_models = RecordedFindings { had_models: false, ..whole("2", &[]) };
    assert_eq!(outcomes_after(Some(without_models), false).await, "withdrawn open open open");
    let third = RecordedFindings { waved_off: vec![finding("c")], is_overridden: true, ..whole("3", &["d"]) };
    assert_eq!(outcomes_after(Some(third), false).await, "withdrawn fixed waved-off overridden");
    outcomes_after(Some(whole("4", &["d"])), false).await;
    assert_eq!(outcomes_after(None, true).await, "withdrawn fixed waved-off left");
}

#[tokio::test]
async fn a_later_releases_database_is_refused() {
    let store = Store::new(1).await;
    migrate(&store.database).await.unwrap();
    let mut transaction = store.database.write().await.unwrap();
    transaction.execute("INSERT INTO palisade_schema (version) VALUES (99)", &[]).await.unwrap();
    transaction.commit().await.unwrap();
    assert!(migrate(&store.database).await.unwrap_err().to_string().contains("version 99"));
}
