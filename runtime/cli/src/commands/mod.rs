//! One module for each command, and what they share. Each returns its exit code.

pub mod agent;
pub mod apply;
pub mod codex;
pub mod doctor;
pub mod eval;
pub mod fix;
pub mod init;
pub mod mcp;
pub mod policy;
pub mod publish;
pub mod replay;
pub mod report;
pub mod review;
pub mod run;
pub mod runner;
pub mod task;
pub mod tune;
pub mod verify;

use std::io::{self, Write};

use anyhow::{Context, Result};
use palisade_sandbox::{Sandbox, Wall};

use crate::progress::Progress;

/// Prints a command's result. A reader that has gone away is no error.
fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

pub fn completions(shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <crate::args::Cli as clap::CommandFactory>::command(), "palisade", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| 0)
}

/// A review says this in its report. Other commands say it here.
fn warn_if_unconfined(sandbox: &Sandbox, progress: &Progress) {
    if let Some(Wall::Down(reason)) = sandbox.wall() {
        progress.warn(&format!("guests ran without the second wall: {reason}"));
    }
}

/// A JSON document with the format's version in front of `body`'s fields.
fn document(body: impl serde::Serialize) -> String {
    #[derive(serde::Serialize)]
    struct Versioned<T> {
        format: u32,
        #[serde(flatten)]
        body: T,
    }
    palisade_report::inert::json(&Versioned { format: palisade_report::FORMAT, body })
}
