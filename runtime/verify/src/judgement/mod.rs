//! Judges a patch, by the same rules in every language.
//!
//! What could not be run is unknown: never good, and never bad. `steps` runs these in order:
//!
//! 0. `scope` chooses the languages and the test roots that the patch concerns.
//! 1. `parsing` rejects a patch whose files do not parse, and `classification` one that edits
//!    the tests or their configuration. Both read `manifests` key by key.
//! 2. `trial` runs the tests, and `flips` compares them with the baseline.
//! 3. `missing` lists the tests that did not run, and keeps those that `reach` says may reach the patch.
//!    `stale` adds those that ran against an older build of the patched code.
//! 4. `coverage` finds the patched code that no passing test runs, where that matters.
//! 5. `conclusion` makes a status of all that, as a pure function.

mod classification;
pub(crate) mod conclusion;
pub(crate) mod coverage;
pub(crate) mod flips;
pub(crate) mod manifests;
mod mentions;
mod missing;
mod narrowing;
mod parsing;
mod patch;
mod reach;
pub(crate) mod scope;
mod shared_state;
mod stale;
pub(crate) mod steps;
mod trial;
