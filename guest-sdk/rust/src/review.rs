//! A reviewer that is a brief for a model.
//!
//! ```no_run
//! fn review() -> palisade_sdk::Result<()> {
//!     palisade_sdk::review::with_brief("You check that user-facing text can be translated.")
//! }
//!
//! palisade_sdk::reviewer!(review);
//! ```

use crate::session::Session;
use crate::tools::{self, Arguments, Kind, Tool};
use crate::{Draft, Finding, Result, Severity, change, findings, model, task};

const SHARED: &str = include_str!("../prompts/reviewer.md");
const EARLIER_LISTED: usize = 40;

/// Has a model review the assigned files as `brief` says. Does nothing when no model is in use.
///
/// The tools, the shared rules and the change come first and are the same for every reviewer,
/// so the provider's prompt cache pays for all but the brief.
pub fn with_brief(brief: &str) -> Result<()> {
    let assigned: Vec<String> =
        change::files()?.into_iter().filter(|file| file.assigned).map(|file| file.path).collect();
    if assigned.is_empty() || !model::in_use() {
        return Ok(());
    }
    let mut opening =
        format!("{}\n\nThis change's tier is {}.", brief.trim_end(), task::input("tier").unwrap_or_default());
    if let Some(focus) = task::input("focus") {
        opening += &format!("\n\nThe coordinator asks you to look at this in particular: {focus}");
    }
    let mut earlier: Vec<Finding> =
        findings::current()?.into_iter().filter(|finding| finding.carried().is_some()).collect();
    earlier.sort_by_key(|finding| !assigned.contains(&finding.path));
    if !earlier.is_empty() {
        opening += "\n\nThese stand from an earlier review. Do not report them again; call `mark_fixed` for any that the edits fix.\n";
        let line = |Finding { id, path, line, title, .. }: &Finding| format!("{id} {path:?} line {line}: {title}\n");
        opening.extend(earlier.iter().take(EARLIER_LISTED).map(line));
    }
    let session = Session::new(SHARED, &opening).showing_change().inline(assigned);
    let session =
        session.tool(tools::read_file(tools::read_head)).tool(tools::read_diff()).tool(tools::search()).tool(report());
    if earlier.is_empty() { session } else { session.tool(mark_fixed()) }.run()
}

fn mark_fixed() -> Tool<'static> {
    Tool::new("mark_fixed", "Say that an earlier finding no longer holds.", |arguments| {
        findings::challenge(arguments.text("id")?, arguments.text("reason")?).map(|()| "Noted.".into())
    })
    .required("id", Kind::Text, "")
    .required("reason", Kind::Text, "")
    .acts_as("fixed")
}

/// `report_finding`.
pub fn report() -> Tool<'static> {
    Tool::new("report_finding", "Report one problem that you have confirmed.", |arguments| {
        // Even a report that cannot be read goes on record, or it would pass for a clean review.
        let unreadable = Draft::new(
            Severity::Suggestion,
            arguments.path().unwrap_or_default(),
            0,
            arguments.text("title").unwrap_or_default(),
        );
        let draft = draft(arguments).inspect_err(|_| _ = findings::report(&unreadable))?;
        Ok(format!("Recorded as {}.", findings::report(&draft)?))
    })
    .required("path", Kind::Text, "")
    .required("line", Kind::Number, "As numbered after the change; in a deleted file, before it.")
    .optional("end_line", Kind::Number, "")
    .required("severity", Kind::OneOf(&Severity::WORDS), "")
    .required("title", Kind::Text, "What is wrong, in one line.")
    .required("body", Kind::Text, "What triggers it, what follows, and the remedy.")
    .optional("rule", Kind::Text, "The id of a codex rule that you were shown and that it breaches.")
    .acts_as("findings")
}

fn draft(arguments: &Arguments) -> Result<Draft> {
    let line = arguments.number("line")?;
    Ok(Draft {
        end_line: arguments.number("end_line").unwrap_or(line),
        body: arguments.text("body")?.to_owned(),
        rule: arguments.optional_text("rule").map(str::to_owned),
        ..Draft::new(arguments.text("severity")?.parse()?, arguments.path()?, line, arguments.text("title")?)
    })
}
