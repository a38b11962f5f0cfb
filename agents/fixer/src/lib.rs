//! Fixes one finding: by the rewrite that came with it, or else through a model.

use std::cell::{Cell, RefCell};

use palisade_sdk::session::Session;
use palisade_sdk::tools::{self, Kind, Tool};
use palisade_sdk::workspace::{TestResult, Workspace};
use palisade_sdk::{Error, ErrorKind, Finding, Result, findings, model, task};

/// Patches that a model may submit and see refused, before the fixer gives up.
const SUBMISSIONS: u32 = 3;

fn fix() -> Result<()> {
    let wanted = task::input("finding");
    let finding = findings::current()?.into_iter().find(|finding| Some(&finding.id) == wanted.as_ref());
    let finding = finding.ok_or_else(|| Error::invalid("there is no finding to fix"))?;

    let mut earlier = String::new();
    let suggested = Workspace::fork()?;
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

fn ask_model(finding: &Finding, earlier: &str) -> Result<()> {
    let Finding { id, path, line, end_line, title, body, .. } = finding;
    let fork = RefCell::new(Workspace::fork()?);
    let first = line.saturating_sub(20).max(1) as usize;
    let source =
        fork.borrow().read(path).map(|contents| tools::numbered(&contents, first, (end_line - line) as usize + 41));
    let opening = format!(
        "# Finding\n{path:?} lines {line}-{end_line}: {title}\n{body}\n\n{}{earlier}",
        source.unwrap_or_default()
    );

    let submitted = Cell::new(0);
    let submit = || {
        if fork.borrow().patch()?.is_empty() {
            return Ok(());
        }
        submitted.set(submitted.get() + 1);
        match fork.borrow().propose(id)? {
            result if result.acceptable || submitted.get() == SUBMISSIONS => Ok(()),
            result => Err(Error::invalid(describe(&result))),
        }
    };
    let run_tests = Tool::new("run_tests", "Run the project's tests with and without your edits.", |_| {
        Ok(describe(&fork.borrow().test()?))
    });
    let start_over = Tool::new("start_over", "Undo all your edits.", |_| {
        fork.replace(Workspace::fork()?);
        Ok("Undone.".into())
    });
    Session::new(include_str!("../prompt.md"), &opening)
        .turns(28)
        .inline(vec![path.clone()])
        .tool(tools::read_file(|path| fork.borrow().read(path)))
        .tool(tools::search())
        .tool(edit_file(&fork))
        .tool(create_file(&fork))
        .tool(run_tests)
        .tool(start_over)
        .on_finish(submit)
        .run()
}

fn describe(result: &TestResult) -> String {
    let list = |label: &str, tests: &[String]| {
        tests.iter().take(20).map(|test| format!("{label}: {test}\n")).collect::<String>()
    };
    format!(
        "{}: {}\n{}{}{}",
        result.status,
        result.reason,
        list("fixed", &result.fixed),
        list("broken", &result.broken),
        result.output
    )
}

fn edit_file(fork: &RefCell<Workspace>) -> Tool<'_> {
    Tool::new("edit_file", "Replace one passage of a file.", |arguments| {
        let path = arguments.path()?;
        let contents = String::from_utf8(fork.borrow().read(path)?)
            .map_err(|_| Error::invalid(format!("{path} is not UTF-8 text")))?;
        // Models see and write bare line feeds, whatever the file has.
        let ending =
            if contents.contains("\r\n") && !contents.replace("\r\n", "").contains('\n') { "\r\n" } else { "\n" };
        let [old, new] = [arguments.text("old_text")?, arguments.text("new_text")?]
            .map(|text| text.replace("\r\n", "\n").replace('\n', ending));
        match contents.matches(&old).count() {
            1 => fork.borrow().write(path, contents.replacen(&old, &new, 1).as_bytes()).map(|()| "Edited.".into()),
            0 => Err(Error::invalid(format!(
                "`old_text` is not in {path}; read the file again, and copy it without line numbers"
            ))),
            count => Err(Error::invalid(format!(
                "`old_text` is in {path} {count} times; include more of the lines around it"
            ))),
        }
    })
    .required("path", Kind::Text, "")
    .required("old_text", Kind::Text, "Exact text that occurs once in the file.")
    .required("new_text", Kind::Text, "")
    .acts_as("edits")
}

fn create_file(fork: &RefCell<Workspace>) -> Tool<'_> {
    Tool::new("create_file", "Add a new file.", |arguments| {
        let path = arguments.path()?;
        match fork.borrow().read(path) {
            Ok(_) => Err(Error::invalid(format!("{path} exists; use edit_file"))),
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            Err(_) => fork.borrow().write(path, arguments.text("contents")?.as_bytes()).map(|()| "Created.".into()),
        }
    })
    .required("path", Kind::Text, "")
    .required("contents", Kind::Text, "")
    .acts_as("new_files")
}

palisade_sdk::fixer!(fix);
