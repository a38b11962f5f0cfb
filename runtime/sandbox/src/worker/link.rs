//! One guest's line to the supervisor.

use bytes::Bytes;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::protocol::{FromGuest, Request};

type Answer = Result<Bytes, String>;

pub(crate) struct Link {
    run: u64,
    outbox: UnboundedSender<(u64, FromGuest)>,
    answers: UnboundedReceiver<Answer>,
}

impl Link {
    pub(super) fn new(run: u64, outbox: UnboundedSender<(u64, FromGuest)>) -> (Self, UnboundedSender<Answer>) {
        let (sender, answers) = mpsc::unbounded_channel();
        (Self { run, outbox, answers }, sender)
    }

    pub(crate) async fn ask(&mut self, request: Request) -> Answer {
        let _ = self.outbox.send((self.run, FromGuest::Request(request)));
        self.answers.recv().await.unwrap_or_else(|| Err("the supervisor has gone".into()))
    }
}
