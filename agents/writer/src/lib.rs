//! Writes one step of a plan, or answers a review of the result.

use std::cell::RefCell;

use palisade_sdk::edits::Editor;
use palisade_sdk::session::Session;
use palisade_sdk::tools::{Kind, Tool};
use palisade_sdk::workspace::Workspace;
use palisade_sdk::{Result, task};
use serde_json::json;

fn write() -> Result<()> {
    let [id, name, work] = ["finding", "name", "work"].map(|key| task::input(key).unwrap_or_default());
    let prompt = if name == "refiner" { include_str!("../refiner.md") } else { include_str!("../prompt.md") };
    let claims = RefCell::new(Vec::new());
    let covers = Tool::new("covers", "Say that a test checks a requirement.", |arguments| {
        claims.borrow_mut().push([arguments.text("requirement")?, arguments.text("test")?].map(str::to_owned));
        task::output("covers", &json!(*claims.borrow()).to_string()).map(|()| "Noted.".into())
    })
    .required("requirement", Kind::Text, "Such as R1.")
    .required("test", Kind::Text, "The test's file, then `::`, then its name.");
    let editor = Editor::new(&id, &Workspace::fork)?;
    editor.equip(Session::new(prompt, &work).turns(40)).tool(covers.acts_as("covered")).run()
}

palisade_sdk::fixer!(write);
