//! Maps the code that a specification touches, and lists what it leaves open.

use std::cell::RefCell;

use palisade_sdk::session::Session;
use palisade_sdk::tools::{self, Kind, Tool};
use palisade_sdk::{Error, Result, task};
use serde_json::json;

fn work() -> Result<()> {
    let (requirements, questions) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let map = Tool::new("describe_code", "Set down the relevant code and its conventions.", |arguments| {
        task::output("map", arguments.text("markdown")?).map(|()| "Noted.".into())
    });
    let requirement = Tool::new("add_requirement", "List one requirement of the specification.", |arguments| {
        requirements.borrow_mut().push(arguments.text("text")?.to_owned());
        Ok(format!("It is R{}.", requirements.borrow().len()))
    });
    let question = Tool::new("ask", "Put one ambiguity to the specification's author.", |arguments| {
        questions.borrow_mut().push([arguments.text("question")?, arguments.text("assumption")?].map(str::to_owned));
        Ok("Noted.".into())
    });
    let question = question.required("question", Kind::Text, "");
    let hand_in = || {
        if requirements.borrow().is_empty() {
            return Err(Error::invalid("list the requirements first"));
        }
        task::output("requirements", &json!(*requirements.borrow()).to_string())?;
        task::output("questions", &json!(*questions.borrow()).to_string())
    };
    Session::new(include_str!("../prompt.md"), &task::input("work").unwrap_or_default())
        .turns(40)
        .tool(tools::read_file(tools::read_head))
        .tool(tools::search())
        .tool(map.required("markdown", Kind::Text, "").acts_as("descriptions"))
        .tool(requirement.required("text", Kind::Text, "One sentence that a test could check.").acts_as("requirements"))
        .tool(question.required("assumption", Kind::Text, "What you would do without an answer.").acts_as("questions"))
        .on_finish(hand_in)
        .run()
}

palisade_sdk::assistant!(work);
