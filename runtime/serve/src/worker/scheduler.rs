//! Sends this instance's heartbeats, and keeps its processes in line with the jobs that the database says it holds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::attempt::{self, Standing};
use super::calls::Calls;
use super::context::Context;
use crate::store::jobs::Job;
use crate::store::turns::{self, Heartbeat, TAKEOVER};

const INTERVAL: Duration = Duration::from_secs(1);
/// How long after a heartbeat a job may still write to the forge. The rest of the time until a takeover is
/// for the last request to arrive.
const LEASE: Duration = Duration::from_secs(TAKEOVER.as_secs() - 3);
/// How long an instance that is stopping waits for the jobs that are posting.
const GRACE: Duration = Duration::from_secs(10);

/// A job's id, and the number of one attempt at it.
type AttemptId = (i64, i64);

struct Scheduler {
    context: Arc<Context>,
    calls: Arc<Calls>,
    running: HashMap<AttemptId, watch::Sender<Standing>>,
    attempts: JoinSet<AttemptId>,
    last_outage: Option<Instant>,
    is_down: bool,
}

/// Runs jobs until `stop` is ready. Then it hands back those that are not posting, and waits for the others.
pub(crate) async fn run(context: Arc<Context>, stop: impl Future<Output = ()>) {
    let mut scheduler = Scheduler {
        calls: Arc::default(),
        context,
        running: HashMap::new(),
        attempts: JoinSet::new(),
        last_outage: None,
        is_down: false,
    };
    let mut stop = std::pin::pin!(stop);
    loop {
        scheduler.beat(false).await;
        tokio::select! {
            () = &mut stop => break,
            () = scheduler.wait() => {}
        }
    }
    let draining = async {
        for standing in scheduler.running.values() {
            standing.send_replace(Standing::Stopping { lease_ends: Instant::now() });
        }
        while !scheduler.running.is_empty() {
            scheduler.beat(true).await;
            scheduler.wait().await;
        }
    };
    let _ = tokio::time::timeout(GRACE, draining).await;
}

impl Scheduler {
    async fn wait(&mut self) {
        tokio::select! {
            () = tokio::time::sleep(INTERVAL) => {}
            () = self.context.wake.notified() => {}
            Some(Ok(ended)) = self.attempts.join_next() => drop(self.running.remove(&ended)),
        }
        // One that panicked is forgotten too. If it is still held, the next heartbeat starts it again.
        while self.attempts.try_join_next().is_some() {}
        self.running.retain(|_, standing| !standing.is_closed());
    }

    async fn beat(&mut self, is_stopping: bool) {
        let (context, started) = (self.context.clone(), Instant::now());
        let capacity = context.settings.jobs.get() as usize;
        // While the database was down nobody could send a heartbeat, so the others get time to do so.
        let may_take_over = self.last_outage.is_none_or(|outage| outage.elapsed() > TAKEOVER);
        let heartbeat = Heartbeat {
            worker: &context.worker,
            room: if is_stopping { 0 } else { capacity.saturating_sub(self.running.len()) },
            takeover: may_take_over.then_some(TAKEOVER),
            share: context.settings.jobs_per_repository(),
        };
        match turns::beat(&context.database, &heartbeat).await {
            Ok(held) => {
                if std::mem::take(&mut self.is_down) {
                    tracing::warn!("the database is back");
                }
                *context.last_heartbeat.lock().unwrap() = started;
                self.follow(held, started + LEASE, is_stopping);
            }
            Err(error) => {
                if !std::mem::replace(&mut self.is_down, true) {
                    tracing::warn!("{error}; jobs wait until it is back");
                }
                self.last_outage = Some(Instant::now());
            }
        }
    }

    /// Starts each job that is `held` and not running, and tells each that is running how it stands.
    fn follow(&mut self, held: Vec<Job>, lease_ends: Instant, is_stopping: bool) {
        for (id, standing) in &self.running {
            if !held.iter().any(|job| (job.id, job.attempts) == *id) {
                standing.send_replace(Standing::Lost);
            }
        }
        for job in held {
            let id = (job.id, job.attempts);
            let standing = match (is_stopping, job.is_outdated != 0) {
                (true, _) => Standing::Stopping { lease_ends },
                (false, true) => Standing::Outdated { lease_ends },
                (false, false) => Standing::Held { lease_ends },
            };
            if let Some(running) = self.running.get(&id) {
                running.send_replace(standing);
                continue;
            }
            let (sender, receiver) = watch::channel(standing);
            self.running.insert(id, sender);
            let (context, calls) = (self.context.clone(), self.calls.clone());
            self.attempts.spawn(async move {
                attempt::run(context, calls, job, receiver).await;
                id
            });
        }
    }
}
