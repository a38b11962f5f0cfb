//! A job's line to the instance that started it.
//!
//! The job ends at once when that instance is gone, or when its lease runs out. Another instance may be about to
//! take the job over, and two that write to one pull request could post everything twice.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use palisade_gateway::{Amount, Meter, PlannedCall};
use tokio::sync::{Notify, oneshot};

use crate::protocol::{self, FromJob, Order, ToJob};

#[derive(Debug, Default)]
pub(super) struct Instance {
    calls_made: AtomicU64,
    /// The calls that wait to be admitted, by number.
    waiting: Mutex<HashMap<u64, oneshot::Sender<Result<(), String>>>>,
    leased: Notify,
}

impl Instance {
    /// Reads the order, and listens for all that follows it. The threads for that cannot be held up by the work.
    pub(super) fn connect() -> io::Result<(Arc<Self>, Order)> {
        let mut first_line = String::new();
        io::stdin().read_line(&mut first_line)?;
        let order =
            serde_json::from_str(&first_line).map_err(|_| io::Error::other("restart the service after an upgrade"))?;
        let (instance, (sender, messages)) = (Arc::new(Self::default()), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            for message in io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
                let _ = sender.send(message);
            }
        })?;
        let listener = instance.clone();
        std::thread::Builder::new().spawn(move || listener.listen(&messages))?;
        Ok((instance, order))
    }

    fn listen(&self, messages: &Receiver<ToJob>) -> ! {
        let mut lease_ends: Option<Instant> = None;
        loop {
            let left = lease_ends.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
            match messages.recv_timeout(left) {
                Ok(ToJob::Lease(time)) => {
                    lease_ends = Some(Instant::now() + time);
                    self.leased.notify_one();
                }
                Ok(ToJob::Admission { call, answer }) => {
                    let waiter = self.waiting.lock().unwrap().remove(&call);
                    // An agent that ran out of time while it waited sends nothing.
                    if waiter.is_some_and(|waiter| waiter.send(answer).is_err()) {
                        self.settle(call, Amount::default(), None);
                    }
                }
                Err(_) => std::process::exit(1),
            }
        }
    }

    pub(super) fn tell(&self, message: &FromJob) {
        // If the instance is gone, the listener ends this process.
        let _ = io::stdout().lock().write_all(protocol::line(message).as_bytes());
    }

    /// Waits until this job may write to the forge.
    pub(super) async fn lease(&self) {
        self.tell(&FromJob::WantsLease);
        self.leased.notified().await;
    }
}

#[async_trait]
impl Meter for Instance {
    async fn admit(&self, planned: PlannedCall) -> Result<u64, String> {
        let (call, (waiter, answer)) = (self.calls_made.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.waiting.lock().unwrap().insert(call, waiter);
        self.tell(&FromJob::Admit { call, planned });
        answer.await.map_err(|_| "the service is gone".to_owned())?.map(|()| call)
    }

    fn settle(&self, call: u64, cost: Amount, pause: Option<Duration>) {
        self.tell(&FromJob::Settle { call, cost, pause });
    }
}
