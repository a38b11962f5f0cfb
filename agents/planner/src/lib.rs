//! Breaks approved requirements into small steps.

use std::cell::RefCell;

use palisade_sdk::session::Session;
use palisade_sdk::tools::{self, Kind, Tool};
use palisade_sdk::{Error, Result, task};
use serde_json::json;

fn work() -> Result<()> {
    let steps = RefCell::new(Vec::new());
    let design = Tool::new("describe_design", "Set down the design, for a reviewer of the result.", |arguments| {
        task::output("design", arguments.text("markdown")?).map(|()| "Noted.".into())
    });
    let step = Tool::new("add_step", "Add the next step.", |arguments| {
        let (files, requirements) = (arguments.texts("files")?, arguments.texts("requirements")?);
        if files.is_empty() || requirements.is_empty() {
            return Err(Error::invalid("a step names at least one file and one requirement"));
        }
        steps.borrow_mut().push(json!({
            "title": arguments.text("title")?,
            "text": arguments.text("text")?,
            "files": files,
            "requirements": requirements,
            "after": arguments.texts("after").unwrap_or_default(),
        }));
        Ok(format!("It is S{}.", steps.borrow().len()))
    })
    .required("title", Kind::Text, "An imperative line, fit to be a commit's subject.")
    .required("text", Kind::Text, "What to write, and what its test must show.")
    .required("files", Kind::Texts, "Every file that it adds, edits or removes, tests included.")
    .required("requirements", Kind::Texts, "Such as R1.")
    .optional("after", Kind::Texts, "Earlier steps whose code it uses, such as S1.");
    let hand_in = || match steps.borrow().as_slice() {
        [] => Err(Error::invalid("add the steps first")),
        steps => task::output("steps", &json!(steps).to_string()),
    };
    Session::new(include_str!("../prompt.md"), &task::input("work").unwrap_or_default())
        .turns(40)
        .tool(tools::read_file(tools::read_head))
        .tool(tools::search())
        .tool(design.required("markdown", Kind::Text, "").acts_as("designs"))
        .tool(step.acts_as("steps"))
        .on_finish(hand_in)
        .run()
}

palisade_sdk::assistant!(work);
