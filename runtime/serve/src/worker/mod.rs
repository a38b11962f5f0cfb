//! The part of an instance that takes jobs from the queue and sees them through.

mod attempt;
mod calls;
mod context;
mod scheduler;
mod upkeep;

pub(crate) use context::Context;
pub(crate) use scheduler::run;
pub(crate) use upkeep::keep_tidy;
