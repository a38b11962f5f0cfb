//! What an instance and a job's process say to each other: lines of JSON, on the job's standard input and output.

use std::path::PathBuf;
use std::time::Duration;

use palisade_gateway::{Amount, PlannedCall};
use palisade_report::{Record, inert, shorten};
use palisade_secrets::Masked;
use serde::{Deserialize, Serialize};

use crate::data::DataFolder;
use crate::error::Error;
use crate::settings::Treatment;
use crate::subject::{Repository, Work};

/// What a pull request is told of a failure whose cause may name this machine's paths or settings.
pub(crate) const SEE_THE_DASHBOARD: &str = "The operator of the service finds the cause on its dashboard, under Queue.";
const MAX_NOTE_BYTES: usize = 2000;

/// The first line that a job reads. It has no `Debug`, because it holds the token.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub repository: Repository,
    pub number: u64,
    pub work: Work,
    pub token: String,
    pub treatment: Treatment,
    pub team: TeamFlags,
    pub data: DataFolder,
    /// A folder of the job's own, which is removed when it ends.
    pub scratch: PathBuf,
    /// Where the repository's packages are installed, if anywhere.
    pub checkout: Option<PathBuf>,
}

/// The flags of `serve` that say who reviews.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TeamFlags {
    pub model: Option<String>,
    pub no_model: bool,
    pub policy: Option<String>,
    pub config: Option<PathBuf>,
    pub agents: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToJob {
    /// Answers [`FromJob::Admit`]. The error says which budget refuses the call.
    Admission { call: u64, answer: Result<(), String> },
    /// No other instance can take the job over within this time, so the job may write to the forge.
    Lease(Duration),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromJob {
    /// It works on this commit.
    Head(String),
    Admit {
        call: u64,
        planned: PlannedCall,
    },
    Settle {
        call: u64,
        cost: Amount,
        pause: Option<Duration>,
    },
    /// It is about to write to the forge, and needs leases from now on.
    WantsLease,
    /// `page` is the report of the review, if one was made.
    Record {
        record: Box<Record>,
        page: Option<String>,
    },
    Ended(Ending),
}

/// How one attempt at a job ended. Each text is for the dashboard.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Done(String),
    /// Someone has to mend something.
    Failed(String),
    /// It took too long.
    TimedOut(String),
    /// It is to be tried again later.
    Postponed(String),
    /// The pull request has another head, which is to be reviewed at once.
    Moved,
    /// A newer job does its work.
    Replaced,
    /// Its instance is stopping, and any other may take it.
    Released,
}

impl From<&Error> for Ending {
    fn from(error: &Error) -> Self {
        let text = note(&error.to_string());
        if error.may_pass() { Self::Postponed(text) } else { Self::Failed(text) }
    }
}

/// Untrusted `text` as one short line without credentials.
pub(crate) fn note(text: &str) -> String {
    let one_line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    shorten(&inert::line(&Masked::from(one_line)), MAX_NOTE_BYTES)
}

pub(crate) fn line(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("messages are plain data") + "\n"
}
