//! `palisade task`.

use std::collections::HashSet;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::gitea::Gitea;
use crate::support::*;

const SPEC: &str = "# Add arithmetic\n\nDouble numbers, halve them, and do both.\n";

pub fn project() -> Project {
    python_runner();
    let project =
        Project::new(&[("base.py", "ONE = 1\n"), ("test_base.py", "import base\ndef test(): assert base.ONE\n")]);
    project.git(&["switch", "main"]);
    project
}

fn create(path: &str, contents: &str) -> (&'static str, Value) {
    ("create_file", json!({ "path": path, "contents": contents }))
}

fn covers(requirement: &str, test: &str) -> (&'static str, Value) {
    ("covers", json!({ "requirement": requirement, "test": test }))
}

/// S1 and S2 are disjoint, and S3 uses both. S2 fails at first, the review finds a fault in it,
/// and the test that is claimed for R3 does not exist.
pub fn script(turn: &Turn) -> Answer {
    let step = |title: &str, name: &str, serves: &str, after: &[&str]| {
        (
            "add_step",
            json!({ "title": title, "text": "As *specified*.", "files": [format!("{name}.py"), format!("test_{name}.py")], "requirements": [serves], "after": after }),
        )
    };
    let test = |name: &str, check: &str| {
        create(&format!("test_{name}.py"), &format!("from {name} import {name}\ndef test_it(): assert {check}\n"))
    };
    let own_step = turn.text.split_once("# Your step\n").map_or("", |(_, rest)| &rest[..2]);
    match (turn.agent().as_str(), own_step, turn.step) {
        ("researcher" | "planner", _, 0) => call("read_file", json!({ "path": "base.py" })),
        ("researcher", _, _) => {
            let mut calls: Vec<_> = ["It doubles.", "It halves.", "It does both. @all"]
                .map(|text| ("add_requirement", json!({ "text": text })))
                .into();
            calls.push(("ask", json!({ "question": "Round halves?", "assumption": "No." })));
            finish(calls)
        }
        ("planner", _, _) => finish(vec![
            ("describe_design", json!({ "markdown": "One module each." })),
            step("Double", "double", "R1", &[]),
            step("Halve", "halve", "R2", &[]),
            step("Do both", "both", "R3", &["S1", "S2"]),
        ]),
        ("writer", "S1", 0) => Answer::After(
            Duration::from_millis(300),
            Box::new(Answer::Calls(vec![create("halve.py", "# a private thought\n")])),
        ),
        ("writer", "S1", _) => finish(vec![
            create("double.py", "def double(x): return x * 2\n"),
            test("double", "double(2) == 4"),
            covers("R1", "test_double.py::test_it"),
        ]),
        ("writer", "S2", 0) => {
            let divisor = if turn.text.contains("An earlier try failed") { 2 } else { 3 };
            finish(vec![
                create("halve.py", &format!("def halve(x): return x / {divisor}\n")),
                test("halve", "halve(4) == 2"),
                covers("R2", "test_halve.py::test_it"),
            ])
        }
        ("writer", "S3", 0) => finish(vec![
            create("both.py", "import double, halve\ndef both(x): return halve.halve(double.double(x))\n"),
            test("both", "both(3) == 3"),
            covers("R3", "test_both.py::test_absent"),
        ]),
        ("quality", ..) if !turn.text.contains("float(x)") => {
            finish(vec![finding("halve.py", 1, "warning", "Takes no text")])
        }
        ("refiner", _, 0) => {
            finish(vec![("edit_file", json!({ "path": "halve.py", "old_text": "x / 2", "new_text": "float(x) / 2" }))])
        }
        _ => done(),
    }
}

/// Every commit passes the tests, and reverting them all gives the tree of main.
fn check_branch(project: &Project, branch: &str) {
    assert_eq!(
        project.git(&["log", "--reverse", "--format=%s", &format!("main..{branch}")]),
        "Double\nHalve\nDo both\nAnswer 1 finding of the review\n"
    );
    for commit in project.git(&["rev-list", "--reverse", &format!("main..{branch}")]).lines() {
        project.git(&["switch", "--detach", commit]);
        Ran::of(project.program(tool("venv/bin/pytest")).env("PYTHONDONTWRITEBYTECODE", "1").arg("-pno:cacheprovider"))
            .expect(0);
    }
    project.git(&["revert", "--no-edit", "main..HEAD"]);
    assert_eq!(project.git(&["rev-parse", "HEAD^{tree}"]), project.git(&["rev-parse", "main^{tree}"]));
}

#[test]
fn an_issue_becomes_a_pull_request_on_a_real_gitea_with_a_new_runner_each_time() {
    let (origin, model) = (project(), StandIn::new(script));
    let gitea = Gitea::start(&origin);
    gitea.call("stranger", "POST", "issues", json!({ "title": "Add arithmetic", "body": SPEC }));
    let pipeline = |user: &str, comment: &str| {
        gitea.call(user, "POST", "issues/1/comments", json!({ "body": comment }));
        let runner = Project::empty();
        runner.git(&["clone", "--single-branch", &gitea.remote(), "."]);
        let mut command =
            runner.with_model(&model, &["task", "continue", "--issue=1", "--pull-request", "--format=json"]);
        command.envs([("GITEA_ACTIONS", "true"), ("GITHUB_REPOSITORY", "team/shop"), ("GITEA_TOKEN", &gitea.token)]);
        Ran::of(command.env("GITHUB_API_URL", format!("{}/api/v1", gitea.url)))
    };
    pipeline("stranger", "/palisade start").refused("write access");
    assert_eq!(model.requests(), 0);
    // This account also owns the token.
    let mut status = pipeline("palisade", "/palisade start").expect(0).json();
    pipeline("maintainer", "/palisade approve 000000000000").refused("is not approved");
    for phase in ["clarify", "plan", "implement"] {
        assert_eq!((&status["phase"], &status["awaiting_approval"]), (&json!(phase), &json!(true)));
        let order = format!("/palisade approve {}", &status["digest"].as_str().unwrap()[..12]);
        assert_eq!(
            gitea.list("issues/1/comments").iter().filter(|one| one["body"].as_str().unwrap().contains(&order)).count(),
            1
        );
        pipeline("stranger", &order).refused("write access");
        assert!(gitea.list("pulls").is_empty());
        status = pipeline("maintainer", &format!("{order}\nRound Nothing.")).expect(0).json();
    }
    assert_eq!(
        (&status["phase"], each(&status["approvals"], "by")),
        (&json!("done"), vec!["maintainer".to_owned(); 3])
    );

    let pull = &gitea.list("pulls")[0];
    assert_eq!((&pull["html_url"], &pull["merged"]), (&status["pull_request"], &json!(false)));
    let body = pull["body"].as_str().unwrap().replace('\\', "");
    [
        "One module each.",
        "test_double.py::test_it |",
        "test_halve.py::test_it |",
        "| NO PASSING TEST |",
        "verdict is approve",
    ]
    .iter()
    .for_each(|part| assert_has(&body, part));
    assert!(!body.contains("@all"));
    origin.git(&["fetch", &gitea.remote(), "palisade/issue-1:result"]);
    check_branch(&origin, "result");

    let turns = model.take();
    let of = |agent: &'static str| turns.iter().filter(move |turn| turn.agent() == agent);
    assert_has(&of("planner").next().unwrap().text, "Round Nothing.");
    assert!(of("writer").any(|turn| turn.results.concat().contains("denied writing halve.py")));
    assert!(of("quality").all(|turn| !turn.body.contains("private thought")));
    assert!(of("researcher").chain(of("planner")).all(|turn| !turn.tools.contains(&"create_file".into())));
    // S2 had begun before S1 had its first answer, and S3 came after both.
    let order: Vec<&str> = of("writer").map(|turn| &turn.text.split_once("# Your step\n").unwrap().1[..2]).collect();
    assert!(
        order[..2].contains(&"S1")
            && order[..2].contains(&"S2")
            && order.iter().position(|id| *id == "S3") == Some(order.len() - 1),
        "{order:?}"
    );
}

#[test]
fn nothing_goes_on_without_an_approval_of_the_document_as_it_stands() {
    let (project, model) = (project(), StandIn::new(script));
    let task = |args: &[&str]| Ran::of(&mut project.with_model(&model, &[&["task", "--format=json"], args].concat()));
    task(&["status"]).refused("no such task");
    let started = task(&["start", &project.file("My spec.md", format!("\u{feff}{}", SPEC.replace('\n', "\r\n")))])
        .expect(0)
        .json();
    task(&["continue"]).refused("CLARIFY.md is not approved");
    project.replace(started["document"].as_str().unwrap(), "Answer: No.", "Answer: Upwards.");
    assert_eq!(task(&["approve"]).expect(0).json()["awaiting_approval"], false);
    let plan = task(&["continue"]).expect(0).json()["document"].as_str().unwrap().to_owned();
    assert_has(&model.take().last().unwrap().text, "Answer: Upwards.");

    let approval = task(&["approve"]).expect(0).json()["approvals"][1].clone();
    assert!(["by", "at", "digest"].iter().all(|key| !approval[key].as_str().unwrap().is_empty()));
    project.replace(&plan, "`both.py`", "`both.py`, `../up.py`");
    task(&["continue"]).refused("PLANS.md was edited after");
    task(&["approve"]).refused("../up.py");
    assert_eq!((model.requests(), task(&["status"]).json()["awaiting_approval"].clone()), (0, json!(true)));

    assert_eq!(task(&["abort"]).expect(0).json()["phase"], "aborted");
    task(&["continue"]).refused("aborted");
    assert_eq!(
        project.git(&["status", "--porcelain", "--ignored"]) + &project.git(&["branch", "--list", "palisade/*"]),
        ""
    );
}

#[test]
fn killed_in_each_phase_it_repeats_no_finished_call_and_loses_no_approval() {
    let hang_on = Arc::new(Mutex::new(None::<(&str, &str, usize)>));
    let (shared, answered) = (hang_on.clone(), Arc::new(Mutex::new(Vec::new())));
    let log = answered.clone();
    let model = StandIn::new(move |turn| {
        if shared
            .lock()
            .unwrap()
            .take_if(|(agent, text, step)| turn.is(agent, *step) && turn.text.contains(*text))
            .is_some()
        {
            return Answer::Hang;
        }
        log.lock().unwrap().push(turn.body.clone());
        script(turn)
    });
    let project = project();
    let (spec, command) = (project.file("spec.md", SPEC), |args: &[&str]| {
        project.with_model(&model, &[&["task", "--format=json"], args].concat())
    });
    let kill_at = |args: &[&str], point| {
        *hang_on.lock().unwrap() = Some(point);
        let mut child = command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("it came that far", || hang_on.lock().unwrap().is_none().then_some(()));
        child.kill().and_then(|()| child.wait()).unwrap();
    };
    let go_on = || ["continue", "approve"].map(|action| Ran::of(&mut command(&[action])).expect(0));
    kill_at(&["start", &spec], ("researcher", "", 1));
    go_on();
    kill_at(&["continue"], ("planner", "", 1));
    go_on();
    // In a step, in the review, and in the answer to it. At each, that call is the only one in flight.
    [("writer", "# Your step\nS3", 0), ("coordinator", "", 0), ("refiner", "", 0)]
        .into_iter()
        .for_each(|point| kill_at(&["continue"], point));
    go_on();
    let status = Ran::of(&mut command(&["continue"])).expect(0).json();
    assert_eq!((&status["phase"], status["approvals"].as_array().unwrap().len()), (&json!("done"), 3));
    let answered = answered.lock().unwrap();
    assert_eq!(answered.iter().collect::<HashSet<_>>().len(), answered.len());
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
    check_branch(&project, "palisade/spec");
}
