//! `palisade fix`, and the checker that reads each fix.

use crate::support::*;

fn project() -> Project {
    python_runner();
    Project::new(&[
        ("calc.py", "import os\ndef two():\n    return 3\n"),
        ("test_calc.py", "import calc\ndef test_two(): assert calc.two() == 2\ndef test_loads(): pass\n"),
        ("README.md", "It returns thre.\n"),
    ])
}

fn edit(path: &str, from: &str, to: &str) -> Answer {
    finish(vec![("edit_file", json!({ "path": path, "old_text": from, "new_text": to }))])
}

fn fix(project: &Project, model: &StandIn, args: &[&str]) -> Ran {
    Ran::of(&mut project.with_model(model, &[&["fix"], args].concat()))
}

#[test]
fn failing_tests_are_repaired_once_a_checker_with_a_fresh_context_agrees() {
    let model = StandIn::new(|turn| match (turn.agent().as_str(), turn.step) {
        ("fixer", 0) => Answer::Calls(vec![("search", json!({ "pattern": "a private thought" }))]),
        ("fixer", 1) => edit("calc.py", "3", "1 + 1"),
        ("fixer", 2) => edit("calc.py", "1 + 1", "2"),
        ("checker", _) if turn.text.contains("1 + 1") => finish(vec![("object", json!({ "reason": "Roundabout." }))]),
        _ => done(),
    });
    let project = project();
    let ran = fix(&project, &model, &["--format=json"]).expect(0);
    let (result, turns) = (ran.json(), model.take());
    assert_eq!((&result["fixes"][0]["status"], &result["fixes"][0]["attempts"]), (&json!("verified"), &json!(2)));
    assert_has(turns.iter().find(|turn| turn.is("fixer", 2)).unwrap().results.concat(), "objects: Roundabout.");
    let checks: Vec<_> = turns.iter().filter(|turn| turn.agent() == "checker").collect();
    assert!(checks.len() == 2 && checks.iter().all(|turn| !turn.body.contains("private thought")));
    assert_eq!(ran.stderr.matches("running the tests as they are").count(), 1);
    project.run(&["apply"]).expect(0);
    assert_has(project.read("calc.py"), "return 2");
    assert_has(fix(&project, &model, &[]).expect(0).stdout, "no test fails");
    project.run(&["fix"]).refused("--model");
}

#[test]
fn a_fix_that_no_checker_could_read_is_not_proposed() {
    let model = StandIn::new(|turn| match (turn.agent().as_str(), turn.step) {
        ("fixer", 0) => edit("calc.py", "3", "2"),
        ("checker", _) => Answer::error(400, "invalid_request_error", "down"),
        _ => done(),
    });
    assert_eq!(fix(&project(), &model, &["--format=json"]).expect(1).json()["fixes"][0]["status"], "rejected");
}

#[test]
fn an_instruction_is_followed_and_an_untested_patch_is_shown_as_such() {
    let model = StandIn::new(|turn| match (turn.agent().as_str(), turn.step) {
        ("fixer", 0) if turn.text.contains("Mend the typo") => edit("README.md", "thre.", "three."),
        ("fixer", 0) => edit("test_calc.py", "== 2", "== 3"),
        _ => done(),
    });
    let project = project();
    let shown = fix(&project, &model, &["Mend the typo"]).expect(3).stdout;
    ["fix untested", "not proposed", "+It returns three."].iter().for_each(|part| assert_has(&shown, part));
    project.run(&["apply"]).refused("--untested");
    project.run(&["apply", "--untested"]).expect(0);
    assert_eq!(project.read("README.md"), "It returns three.\n");

    let status = |args: &[&str]| {
        fix(&project, &model, &[&["Update the expectation", "--format=json"], args].concat()).json()["fixes"][0]["status"].clone()
    };
    assert_eq!([status(&[]), status(&["--allow-test-edits"])], ["rejected", "no-regression"]);
}

#[test]
fn a_linters_results_and_an_earlier_reports_findings_are_repaired() {
    let project = project();
    let sarif = Ran::of(project.program(tool("venv/bin/ruff")).args([
        "check",
        "--no-cache",
        "--select=F401",
        "--output-format=sarif",
    ]));
    let result =
        project.run(&["fix", "--format=json", "--sarif", &project.file("ruff.sarif", sarif.stdout)]).expect(0).json();
    assert_has(&result["fixes"][0]["patch"], "-import os");

    let model = StandIn::new(|turn| match (turn.agent().as_str(), turn.step) {
        ("quality", _) => finish(vec![finding("calc.py", 3, "suggestion", "Not two")]),
        ("fixer", 0) => edit("calc.py", "4", "2"),
        _ => done(),
    });
    let report = project.replace("calc.py", "3", "4").review(&model, "", &[]);
    let result = fix(&project, &model, &["--format=json", "--from", &project.file("report.json", &report.stdout)])
        .expect(0)
        .json();
    assert_eq!(
        (&result["fixes"][0]["finding"], &result["fixes"][0]["status"]),
        (&report.json()["findings"][0]["id"], &json!("verified"))
    );
}
