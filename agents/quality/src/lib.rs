//! Looks for logic errors, then for what will be hard to maintain.

use palisade_sdk::{Result, task};

fn review() -> Result<()> {
    let wider = if task::input("generalist").is_some() { include_str!("../generalist.md") } else { "" };
    palisade_sdk::review::with_brief(&[include_str!("../prompt.md"), wider].concat())
}

palisade_sdk::reviewer!(review);
