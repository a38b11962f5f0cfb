//! Shows one finding with a failing test.

use palisade_sdk::session::Session;
use palisade_sdk::tools::{self, Kind, Tool};
use palisade_sdk::{Result, findings, proofs};

fn prove() -> Result<()> {
    let finding = findings::assigned()?;
    let try_test =
        Tool::new("try_test", "Run a new test file on the code after the change, and before it.", |arguments| {
            let result = proofs::try_test(arguments.path()?, arguments.text("contents")?)?;
            Ok(format!(
                "{}: {}\n{}",
                if result.reproduced { "reproduced" } else { "not reproduced" },
                result.reason,
                result.output
            ))
        });
    let try_test = try_test.required("path", Kind::Text, "A test file that does not exist yet.").required(
        "contents",
        Kind::Text,
        "",
    );
    Session::new(include_str!("../prompt.md"), &tools::finding_with_source(&finding))
        .inline(vec![finding.path.clone()])
        .tool(tools::read_file(tools::read_head))
        .tool(tools::search())
        .tool(try_test.acts_as("tests"))
        .run()
}

palisade_sdk::prover!(prove);
