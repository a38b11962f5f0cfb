//! Fixes one finding: by the rewrite that came with it, or else through a model.

use palisade_sdk::edits::{Editor, describe};
use palisade_sdk::session::Session;
use palisade_sdk::workspace::Workspace;
use palisade_sdk::{Finding, Result, findings, model, task, tools};

const MAY_EDIT_TESTS: &str = "\nFor this task you may edit existing tests, snapshots and test configuration.\n";

fn fix() -> Result<()> {
    let finding = findings::assigned()?;
    let mut earlier = String::new();
    let suggested = fork_for(&finding)?;
    if suggested.apply_suggestion(&finding.id)? {
        task::status("testing the suggested rewrite");
        let result = suggested.propose(&finding.id)?;
        if result.status != "rejected" {
            return Ok(());
        }
        earlier = format!(
            "\nThis patch was tried, and is not in your copy:\n{}{}",
            suggested.patch().unwrap_or_default(),
            describe(&result)
        );
    }
    if model::in_use() { ask_model(&finding, &earlier) } else { Ok(()) }
}

/// A fork with the test that reproduced the finding, so that a fix is verified by it.
fn fork_for(finding: &Finding) -> Result<Workspace> {
    let fork = Workspace::fork()?;
    finding.proof().map_or(Ok(()), |(path, test, _)| fork.write(path, test.as_bytes()))?;
    Ok(fork)
}

fn ask_model(finding: &Finding, earlier: &str) -> Result<()> {
    let proof = finding.proof().map(|(path, test, output)| {
        format!("\nThis test shows the fault, and is in your copy as {path:?}:\n{test}\nIt fails with:\n{output}\n")
    });
    let leave = if task::input("test-edits").is_some() { MAY_EDIT_TESTS } else { "" };
    let opening = format!("{}{}{earlier}{leave}", tools::finding_with_source(finding), proof.unwrap_or_default());
    let start = || fork_for(finding);
    let editor = Editor::new(&finding.id, &start)?;
    editor
        .equip(Session::new(include_str!("../prompt.md"), &opening).turns(28).inline(vec![finding.path.clone()]))
        .run()
}

palisade_sdk::fixer!(fix);
