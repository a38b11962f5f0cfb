//! `palisade report`.

use anyhow::Result;
use palisade_report::{Diff, render};

use crate::args::Report;
use crate::keep;

pub fn run(args: Report) -> Result<u8> {
    let report = keep::read(&args.dir, keep::REPORT)?;
    if !args.html {
        return super::review::print(&report, args.format).map(|()| 0);
    }
    let diff = if args.dir.is_dir() { keep::read(&args.dir, keep::CHANGE)? } else { Diff::default() };
    super::print(&render::html(&report, &diff)).map(|()| 0)
}
