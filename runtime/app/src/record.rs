//! Makes the record of a published run, and sends it to the service if the operator wants that.

use std::time::Duration;

use palisade_forge::{Place, Published};
use palisade_http::{Destination, Network, Timeout};
use palisade_report::{FORMAT, Record, RecordedReview, Report};
use palisade_review::custom::digest;
use palisade_secrets::Masked;

use crate::caller::Caller;
use crate::error::{Error, Explain, Result};

const TIMEOUT: Duration = Duration::from_secs(10);

/// The record of what was `published` on the pull request `number`. `report` is the run's review, if it made one.
pub fn of(repository: &str, number: u64, published: &Published, report: Option<&Report>) -> Record {
    let review = report.map(|report| {
        let run = serde_json::to_vec(&(repository, number, report)).expect("a report is plain data");
        RecordedReview {
            key: digest(&run),
            title: Masked::from(published.pull.title.clone()).into_inner(),
            head: report.head.clone(),
            verdict: published.verdict,
            millis: report.agent_millis(),
            usage: report.usage,
        }
    });
    Record {
        format: FORMAT,
        repository: repository.to_owned(),
        number,
        review,
        findings: Some(published.findings.clone()),
        is_closed: published.pull.is_closed,
    }
}

/// Sends the record of a run to `PALISADE_RECORD_URL`, if that is set. A failure is only a warning.
pub(crate) async fn send(caller: &Caller, place: &Place, number: u64, published: &Published, report: Option<&Report>) {
    let Some(service) = caller.environment.text("PALISADE_RECORD_URL") else { return };
    // GitLab's pipelines name their project by its number, and its webhooks by its path.
    let is_a_number = place.repository.parse::<u64>().is_ok();
    let path =
        ["CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH"].into_iter().find_map(|name| caller.environment.text(name));
    let repository = path.filter(|_| is_a_number).unwrap_or(place.repository.clone());
    if let Err(error) = post(caller, &service, &of(&repository, number, published, report)).await {
        caller.progress.warn(&format!("the review was not recorded: {error}"));
    }
}

async fn post(caller: &Caller, service: &str, record: &Record) -> Result<()> {
    let token =
        caller.environment.text("PALISADE_RECORD_TOKEN").ok_or(Error::usage("PALISADE_RECORD_TOKEN is not set"))?;
    let network = Network::of(&caller.environment);
    let destination = Destination::Api { uses_tls: !service.starts_with("http:"), ca_file: network.ca_file() };
    let client = palisade_http::client(destination, Timeout::Total(TIMEOUT)).explain("PALISADE_RECORD_URL")?;
    let request = client.post(format!("{}/api/records", service.trim_end_matches('/'))).bearer_auth(token).json(record);
    match request.send().await {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(Error::usage(format!("the service answered {}", response.status()))),
        Err(error) => {
            Err(Error::usage(format!("the service cannot be reached: {}", palisade_http::root_cause(&error))))
        }
    }
}
