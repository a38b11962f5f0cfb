//! Chains, failover, and caps under parallel agents.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::support::*;

/// A change that is read in several parts, so that more than eight agents run at once.
fn wide() -> Project {
    let project = Project::new(&[]);
    (0..12).for_each(|index| _ = project.write(format!("part{index}/code.py"), lines("value", 100)));
    project
}

const CHAIN: &str = "[routing]\nstandard = ['test/first', 'test/second']\n[models.'test/first']\ncontext = 16000\n";

#[test]
fn classes_and_overrides_pick_the_model() {
    let (project, model) = (Project::new(&[]), StandIn::new(|_| done()));
    let routing =
        "[routing]\nlight = ['test/l']\nstandard = ['test/s']\ndeep = ['test/d']\nagents.performance = ['test/own']";
    let used = || {
        model
            .take()
            .iter()
            .map(|turn| format!("{} {}", turn.agent(), turn.model))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
    };
    project.write("a.py", lines("a", 1)).review(&model, routing, &[]);
    assert_eq!(used(), ["coordinator s", "quality s"]);
    project.write("a.py", lines("a", 50)).review(&model, routing, &[]);
    assert_eq!(used(), ["coordinator d", "documentation l", "quality s", "security d"]);
    project.write("a.py", lines("a", 200)).review(
        &model,
        routing,
        &["--policy", &project.file("p.toml", "[agents]\nmodel_classes = ['light', 'standard']")],
    );
    assert_eq!(used(), ["documentation l", "performance own", "quality s", "security s"]);
}

#[test]
fn an_overloaded_model_fails_over_and_is_then_left_alone() {
    let model = StandIn::new(|turn| match (turn.model.as_str(), turn.step) {
        ("first", _) => Answer::error(503, "server_is_overloaded", "busy"),
        (_, 0 | 1) => call("search", json!({ "pattern": "nothing" })),
        _ => done(),
    });
    let report = wide().review(&model, CHAIN, &[]).json();
    assert_eq!(report["verdict"], "approve", "{report:#}");
    assert_eq!(find(&report["agents"], "name", "security")["models"], json!(["test/second"]));
    let to_first: Vec<_> = model.take().into_iter().filter(|turn| turn.model == "first").collect();
    assert!(!to_first.is_empty() && to_first.len() <= 18, "{}", to_first.len());
}

#[test]
fn a_conversation_can_fail_over_halfway() {
    let model = StandIn::new(|turn| match (turn.model.as_str(), turn.step) {
        ("first", 0) => call("search", json!({ "pattern": "x" })),
        ("first", _) => Answer::error(429, "rate_limit_exceeded", "later"),
        _ => done(),
    });
    let report = Project::new(&[]).write("a.py", "x = 1\n").review(&model, CHAIN, &[]).json();
    assert_eq!(
        (&report["verdict"], &find(&report["agents"], "name", "quality")["models"]),
        (&json!("approve"), &json!(["test/first", "test/second"]))
    );
    assert!(model.take().iter().all(|turn| turn.step == 0 || turn.body.contains("thought_signature")));
}

#[test]
fn nothing_but_overload_fails_over() {
    for fault in [
        Answer::error(401, "invalid_api_key", "no"),
        Answer::error(400, "context_length_exceeded", "long"),
        Answer::error(429, "insufficient_quota", ""),
        Answer::Text("?".into()),
    ] {
        let model = StandIn::new(move |_| fault.clone());
        Project::new(&[]).write("a.py", "x = 1\n").review(&model, CHAIN, &["--strict"]);
        assert_eq!(
            model.take().into_iter().map(|turn| turn.model).collect::<BTreeSet<_>>(),
            BTreeSet::from(["first".into()])
        );
    }
}

#[test]
fn no_cap_is_exceeded_under_parallel_agents_and_what_was_found_is_kept() {
    let settings = "[models.'test/model']\ncontext = 16000\nprice = { input = 10, output = 10 }\n[budget]\n";
    for (cap, name) in [("tokens = 150000", "`budget.tokens`"), ("usd = 1.5", "`budget.usd`")] {
        let model = StandIn::new(|turn| {
            let answer = if turn.step == 0 {
                Answer::Calls(vec![finding("part0/code.py", 1, "warning", "Early")])
            } else {
                call("search", json!({ "pattern": "value_1 " }))
            };
            Answer::After(Duration::from_millis(100), answer.into())
        });
        let report = wide().review(&model, &format!("{settings}{cap}"), &[]).json();
        let billed: usize = model.take().iter().map(|turn| turn.billed).sum();
        assert!(
            (100_000..=150_000).contains(&billed) && report["usage"]["cost_usd"].as_f64().unwrap() <= 1.5,
            "{billed}"
        );
        assert!(report["agents"].as_array().unwrap().len() > 8 && model.most_in_flight() > 1);
        assert_eq!((&report["verdict"], &report["findings"][0]["title"]), (&json!("incomplete"), &json!("Early")));
        assert_has(&report["failures"], name);
    }
    wide().review(&StandIn::new(|_| done()), "[budget]\nusd = 1", &[]).refused("needs the price of every model");
}

/// The requests that are in flight together when none is ever answered.
fn let_through(protocol: Protocol, settings: &str, at_least: usize) -> Vec<Turn> {
    let (project, model) = (wide(), StandIn::speaking(protocol, |_| Answer::Hang));
    let mut child = project.review_command(&model, settings, &[]).stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("the requests came", || (model.requests() >= at_least).then_some(()));
    std::thread::sleep(Duration::from_secs(1));
    child.kill().and_then(|()| child.wait()).unwrap();
    model.take()
}

#[test]
fn reviewers_run_side_by_side_up_to_the_providers_limit() {
    for (setting, most) in [("", 8), ("concurrency = 3\n", 3)] {
        assert_eq!(let_through(Protocol::Chat, &format!("{setting}{CHAIN}"), most).len(), most);
    }
}

#[test]
fn anthropic_gets_the_shared_prefix_once_before_the_fan_out() {
    let [first] = &let_through(Protocol::Anthropic, "", 1)[..] else {
        panic!("the others should wait for the first reply to begin")
    };
    let marked = &serde_json::from_str::<Value>(&first.body).unwrap()["messages"][0]["content"][0];
    assert!(marked["cache_control"]["type"] == "ephemeral" && marked["text"].as_str().unwrap().contains("value_100"));
}
