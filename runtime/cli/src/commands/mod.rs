//! One module for each command. It turns arguments into a use case's request, prints what comes
//! back, and returns the exit code.

pub mod agent;
pub mod apply;
pub mod codex;
pub mod completions;
pub mod doctor;
pub mod eval;
pub mod fix;
pub mod init;
pub mod learn;
pub mod mcp;
pub mod policy;
pub mod publish;
pub mod replay;
pub mod report;
pub mod respond;
pub mod review;
pub mod run;
pub mod runner;
pub mod serve;
pub mod task;
pub mod tune;
pub mod verify;
