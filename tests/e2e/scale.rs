//! Changes that do not fit a model's context.

use std::collections::HashSet;

use crate::support::*;

/// The added lines that `agent` was shown, in requests that were answered.
fn shown(turns: &[Turn], agent: &str) -> HashSet<String> {
    let rows = turns.iter().filter(|turn| turn.is(agent, 0) && turn.billed > 0).flat_map(|turn| turn.text.lines());
    rows.filter(|row| row.starts_with('+')).filter_map(|row| Some(row.split_once('|')?.1.to_owned())).collect()
}

#[test]
fn two_thousand_files_are_all_accounted_for_within_the_context() {
    const CONTEXT: usize = 32_000;
    let project = Project::new(&[]);
    (0..1999).for_each(|index| {
        _ = project.write(format!("pkg{:02}/file{index:04}.py", index / 50), lines(&format!("v{index}"), 50))
    });
    project.write("zzz/last.py", lines("last", 49) + &format!("key = '{}'\n", token("last"))).commit();
    let model = StandIn::new(|_| done());
    let report = project
        .review(&model, &format!("[models.'test/model']\ncontext = {CONTEXT}"), &["--head", "HEAD", "--no-cache"])
        .expect(1)
        .json();

    assert_eq!(each(&report["files"], "coverage"), vec!["reviewed"; 2000]);
    assert_eq!(
        (&report["findings"][0]["path"], &report["findings"][0]["line"], &report["failures"]),
        (&json!("zzz/last.py"), &json!(50), &json!([]))
    );
    let turns = model.take();
    assert!(turns.iter().all(|turn| turn.body.len() / 3 + CONTEXT / 8 <= CONTEXT));
    assert!(
        ["security", "quality", "performance", "documentation"]
            .iter()
            .all(|agent| shown(&turns, agent).len() == 100_000)
    );
}

#[test]
fn the_riskiest_part_comes_first_and_a_test_stays_with_its_subject() {
    let project = Project::new(&[]);
    ["a_guide.md", "billing/cart.py", "misc/other.py", "tests/test_cart.py", "z/auth.py"]
        .iter()
        .for_each(|path| _ = project.write(path, lines("x", 120)));
    fn files(text: &str) -> Vec<&str> {
        text.lines().filter_map(|line| line.strip_prefix("## \"")?.split('"').next()).collect()
    }
    // Requests race each other, but the report lists agents as they started. Nonsense marks one part there.
    let model = StandIn::new(|turn| match files(&turn.text).first() {
        Some(&"z/auth.py") if turn.agent() == "security" => Answer::Text("Eh?".into()),
        _ => done(),
    });
    let report = project.review(&model, "[models.'test/model']\ncontext = 10500", &[]).json();
    let security = report["agents"].as_array().unwrap().iter().filter(|agent| agent["name"] == "security");
    let marked: Vec<bool> = security.map(|agent| agent["outcome"] != "finished").collect();
    assert!(matches!(&marked[..], [true, false, rest @ ..] if !rest.contains(&true)), "{marked:?}");
    let turns = model.take();
    let parts: Vec<_> = turns.iter().filter(|turn| turn.agent() == "security").map(|turn| files(&turn.text)).collect();
    assert!(parts.contains(&vec!["billing/cart.py", "tests/test_cart.py"]), "{parts:?}");
}

#[test]
fn one_long_file_and_one_long_line_are_split_and_tool_results_are_cut_to_fit() {
    let project = Project::new(&[]);
    // No two pieces are alike, or the cache would answer for all but the first.
    let long_line: String = (0..5000).map(|index| format!("y{index:06},")).collect();
    project.write("long.py", lines("x", 1500) + &long_line + "END\n");
    let model =
        StandIn::new(|turn| if turn.step < 4 { call("read_file", json!({ "path": "long.py" })) } else { done() });
    let report = project.review(&model, "[models.'test/model']\ncontext = 8000", &[]).json();
    assert_eq!(report["verdict"], "approve", "{}", report["failures"]);
    let turns = model.take();
    assert!(
        turns.iter().all(|turn| turn.text.len() <= 7000 * 3)
            && turns.iter().any(|turn| turn.text.contains("your context is nearly full"))
    );
    let first = turns.iter().filter(|turn| turn.is("quality", 0)).flat_map(|turn| turn.text.lines());
    assert_eq!(
        first.filter_map(|row| row.strip_prefix("...|").or(row.strip_prefix("+1501|"))).map(str::len).sum::<usize>(),
        40_003
    );
}

#[test]
fn a_context_smaller_than_it_was_said_to_be_is_found_out() {
    let project = Project::new(&[]);
    (0..8).for_each(|index| _ = project.write(format!("f{index}.py"), lines(&format!("v{index}"), 200)));
    let model = StandIn::new(|turn| {
        if turn.body.len() > 30_000 { Answer::error(400, "context_length_exceeded", "too long") } else { done() }
    });
    assert_eq!(project.review(&model, "", &[]).json()["verdict"], "approve");
    assert_eq!(shown(&model.take(), "quality").len(), 1600);
}
