//! Defines findings, the verdict and the report that holds them, and renders them.
//!
//! All of it is plain data and pure functions: nothing here reads or writes. The fields are those of
//! the JSON that Palisade prints and stores, so one may be added, but none renamed or removed.

mod denial;
mod diff;
mod dispute;
mod finding;
pub mod inert;
mod levels;
mod named_enum;
mod paths;
mod proof;
mod record;
pub mod render;
mod report;
mod responses;
mod test_run;
mod text;
mod verdict;
mod verification;

pub use denial::Denial;
pub use diff::{Diff, DiffFile, DiffLine, PullId};
pub use dispute::{Answer, Dispute};
pub use finding::{Allowed, Basis, Dropped, Excerpt, Finding, Place, is_finding_id};
pub use levels::{Class, Severity, Tier};
pub use paths::{join_path, path_and_parents};
pub use proof::{Origin, Proof};
pub use record::{Record, RecordedFinding, RecordedFindings, RecordedReview};
pub use report::{AgentOutcome, AgentRecord, Description, FileRecord, Fix, Isolation, Repairs, Report, Usage};
pub use responses::{Response, Responses};
pub use test_run::{TestFailure, TestRun, UnrunLines};
pub use text::{count, shorten};
pub use verdict::{Coverage, Verdict};
pub use verification::{Backend, Counts, MissingTest, Status, Verification};

/// The version of every JSON document that Palisade writes.
pub const FORMAT: u32 = 1;
