//! Logs, traces and the heartbeat.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::*;

fn searching() -> StandIn {
    StandIn::new(|turn| if turn.step == 0 { call("search", json!({ "pattern": "private_words" })) } else { done() })
}

#[test]
fn json_logs_have_a_span_for_each_agent_tool_and_model_call() {
    let ran = Project::new(&[])
        .write("a.py", "private_words = 1\n")
        .review(&searching(), "", &["--log-format", "json"])
        .expect(0);
    let lines: Vec<Value> = ran.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let spans = |name: &str| {
        lines
            .iter()
            .filter(|line| line["fields"]["message"] == "close" && line["span"]["name"] == name)
            .collect::<Vec<_>>()
    };
    assert_eq!(["agent", "tool", "model_call"].map(|name| spans(name).len()), [3, 4, 4]);
    assert!(
        spans("model_call")
            .iter()
            .all(|line| line["span"]["output_tokens"] == 20 && line["spans"][1]["agent"].is_string())
    );
    assert!(!ran.stderr.contains("private_words"));
}

#[test]
fn traces_are_exported_when_the_standard_variable_is_set() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let sink = received.clone();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let collect = axum::routing::post(move |body: axum::body::Bytes| {
        sink.lock().unwrap().extend_from_slice(&body);
        std::future::ready(())
    });
    runtime.spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", collect)).into_future());

    let (project, model) = (Project::new(&[]), searching());
    Ran::of(
        project
            .write("a.py", "private_words = 1\n")
            .review_command(&model, "", &[])
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint),
    )
    .expect(0);
    let trace = String::from_utf8_lossy(&received.lock().unwrap()).into_owned();
    ["palisade", "review", "quality", "model_call", "test/model", "search"]
        .iter()
        .for_each(|part| assert_has(&trace, part));
    assert!(!trace.contains("private_words") && !trace.contains(&StandIn::key()));
}

#[test]
fn a_quiet_log_gets_a_heartbeat() {
    let model = StandIn::new(|_| Answer::After(Duration::from_secs(1), done().into()));
    let ran = Project::new(&[]).write("a.py", "1\n").review(&model, "", &["--heartbeat", "200ms"]);
    assert_has(ran.stderr, ", waiting for quality");
}
