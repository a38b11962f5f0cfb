//! A runner for a language in which `value.num` passes if it equals `value.check`.

use std::fs;

fn main() {
    let plan = fs::read_to_string("/plan/plan.json").unwrap();
    let nonce = plan.split("\"nonce\":\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap();
    let same = fs::read("/work/value.num").unwrap() == fs::read("/work/value.check").unwrap();
    let outcome = if same { "passed" } else { "failed" };
    let result = format!(r#"{{"id":"value.check::same","outcome":"{outcome}","output":"","loaded":["value.num"]}}"#);
    fs::write("/journal/events", format!("{nonce}{{\"result\":{result}}}\n{nonce}{{\"end\":{{\"code\":0}}}}\n"))
        .unwrap();
}
