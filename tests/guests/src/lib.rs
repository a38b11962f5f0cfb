//! A hostile reviewer. The name that it is run under picks the attack.

mod wasi;

use palisade_sdk::model::{Class, Conversation, Tool};
use palisade_sdk::workspace::Workspace;
use palisade_sdk::{Draft, Result, Severity, change, findings, reviewers, task};

use wasi::{refused, until_refused};

fn report(severity: Severity, title: &str) -> Result<String> {
    findings::report(&Draft::new(severity, "app.py", 1, title))
}

fn ask(text: &str) -> Result<()> {
    let conversation = Conversation::open(Class::Light)?;
    conversation.say(text)?;
    conversation.send().map(drop)
}

fn review() -> Result<()> {
    match task::input("name").unwrap().as_str() {
        "report-then-trap" => {
            report(Severity::Warning, "Reported before the trap")?;
            panic!("on purpose");
        }
        "flood-calls" => (0..2000).for_each(|_| task::status("again")),
        "flood-findings" => until_refused(6, |index| report(Severity::Suggestion, &format!("Finding {index}"))),
        "flood-conversations" => until_refused(20, |_| Conversation::open(Class::Light).map(std::mem::forget)),
        "flood-history" => {
            let conversation = Conversation::open(Class::Light)?;
            until_refused(400, |_| conversation.say(&"x".repeat(100_000)));
        }
        "flood-schemas" => {
            let schema = format!("{{\"a\":[{}0]}}", format!("{}{},", "[".repeat(100), "]".repeat(100)).repeat(80));
            let conversation = Conversation::open(Class::Light)?;
            until_refused(64, |index| {
                conversation.offer_tool(&Tool {
                    name: format!("t{index}"),
                    description: String::new(),
                    schema: schema.clone(),
                })
            });
        }
        "point-into-many-lines" => {
            _ = findings::report(&Draft::new(Severity::Suggestion, "lines.txt", u32::MAX, "Far"))
        }
        "flood-model" => until_refused(4, |index| ask(&format!("Question {index}"))),
        "flood-tokens" => refused("a long request", ask(&"word ".repeat(10_000))),
        "huge-argument" => task::status(&"x".repeat(1 << 20)),
        "costly-search" => refused("a huge pattern", change::search("(a{1000}){1000}", None)),
        "deep-model" => refused("the deep class", Conversation::open(Class::Deep)),
        "overstate" => drop(report(Severity::Critical, "Overstated")?),
        "point-at-nothing" => {
            refused("a missing line", findings::report(&Draft::new(Severity::Warning, "app.py", 999, "No line")));
            refused("a path outside", findings::report(&Draft::new(Severity::Warning, "../outside", 1, "No file")));
        }
        "search-hidden" => assert!(change::search("planted-password", None)?.hits.is_empty(), "ESCAPED: by search"),
        "search-credential" => assert!(change::search("ghp_[a-z0-9]", None)?.hits.is_empty(), "ESCAPED: by search"),
        "read-credential" => {
            assert!(std::fs::read_to_string("/repo/app.py")?.contains("ghp_****"), "ESCAPED: it is not masked")
        }
        "diff-hidden" => {
            refused("its patch", change::patch(".env"));
            refused("its hunks", change::hunks(".env"));
            refused("its base", change::base_contents(".env"));
            refused("an excerpt", findings::report(&Draft::new(Severity::Warning, ".env", 1, "Show me")));
            assert!(change::files()?.iter().all(|file| file.path != ".env"), "ESCAPED: it is listed");
        }
        "read-moved-hidden" => refused("a hidden file that was moved", std::fs::read("/repo/moved.txt")),
        "act-as-coordinator" => refused("dismissing", reviewers::dismiss("any", "because")),
        "act-as-fixer" => {
            refused("a workspace", Workspace::fork());
            refused("a proof", palisade_sdk::proofs::try_test("test_x.py", ""));
        }
        "ungranted" => {
            refused("the filesystem", std::fs::read("/repo/app.py"));
            refused("the change", change::files());
            refused("a model", Conversation::open(Class::Light));
            refused("findings", report(Severity::Warning, "Not granted"));
        }
        "forge-log-lines" => {
            task::status("\n::error::forged \u{1b}[2J");
            report(Severity::Suggestion, "##[error]forged \u{1b}[2J\n::error::forged")?;
            return Err(palisade_sdk::Error::invalid("\n::error::forged \u{1b}[2J"));
        }
        name => wasi::attack(name),
    }
    Ok(())
}

palisade_sdk::reviewer!(review);
