//! The pages of the dashboard.

mod figures;
mod findings;
mod layout;
mod overview;
mod plot;
mod queue;
mod reviews;

pub(super) use findings::findings;
pub(super) use overview::overview;
pub(super) use queue::queue;
pub(super) use reviews::{reviews, run};
