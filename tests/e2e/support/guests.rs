//! The hostile guests of tests/guests, and ones written here in WebAssembly's text format.

use std::process::Command;
use std::sync::Once;

use super::{Ran, root};

fn built(file: &str) -> Vec<u8> {
    static BUILD: Once = Once::new();
    let target = root().join("target/guests");
    BUILD.call_once(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "build",
            "--locked",
            "--package=palisade-test-guests",
            "--profile=guest",
            "--target=wasm32-wasip2",
            "--target-dir",
        ]);
        Ran::of(cargo.arg(&target).current_dir(root())).expect(0);
    });
    std::fs::read(target.join("wasm32-wasip2/guest").join(file)).unwrap()
}

pub fn reviewer() -> Vec<u8> {
    built("palisade_test_guests.wasm")
}

pub fn runner() -> Vec<u8> {
    built("runner.wasm")
}

pub fn command() -> Vec<u8> {
    built("command.wasm")
}

/// A reviewer with these items in its module, which runs `code`.
pub fn reviewer_of(items: &str, code: &str) -> Vec<u8> {
    component_of("", items, code)
}

/// The same, with `more` at the top of its component.
pub fn component_of(more: &str, items: &str, code: &str) -> Vec<u8> {
    let text = format!(
        r#"(component {more}
            (core module $m (memory (export "memory") 1) {items} (func (export "review") (result i32) {code} i32.const 0))
            (core instance $i (instantiate $m))
            (func (export "review") (result (result (error string))) (canon lift (core func $i "review") (memory (core memory $i "memory")))))"#
    );
    wat::parse_str(text).unwrap()
}

/// A reviewer that takes the compiler a while, and that no cache holds.
pub fn slow_to_compile(salt: &str) -> Vec<u8> {
    let body = "(loop (br_if 0 (i32.load (i32.const 0))))".repeat(100);
    reviewer_of(&format!("(data (i32.const 100) {salt:?}) {}", format!("(func {body})").repeat(3000)), "")
}
