//! Reads a fix that another agent wrote.

use palisade_sdk::session::Session;
use palisade_sdk::tools::{self, Kind, Tool};
use palisade_sdk::{Result, task};

fn work() -> Result<()> {
    let object = Tool::new("object", "Send the patch back to its writer.", |arguments| {
        task::output("objection", arguments.text("reason")?).map(|()| "Noted.".into())
    });
    Session::new(include_str!("../prompt.md"), &task::input("work").unwrap_or_default())
        .turns(12)
        .tool(tools::read_file(tools::read_head))
        .tool(tools::search())
        .tool(
            object.required("reason", Kind::Text, "What is wrong, and the input that shows it.").acts_as("objections"),
        )
        .run()
}

palisade_sdk::assistant!(work);
