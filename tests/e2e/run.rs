//! `palisade run`, and the `[code]` keys of a policy.

use crate::support::*;

fn module(body: &str) -> Vec<u8> {
    let imports = r#"(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
                     (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
    wat::parse_str(format!(r#"(module {imports} (memory (export "memory") 1) (data (i32.const 0) "\08\00\00\00\03\00\00\00hi\n") (func (export "_start") {body}))"#)).unwrap()
}

#[test]
fn a_preview_1_module_prints_and_exits() {
    let project = Project::empty();
    let file = project.file(
        "hi.wasm",
        module(
            "(drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 20))) (call $exit (i32.const 7))",
        ),
    );
    let result = project.run(&["run", &file, "--format", "json"]).expect(7).json();
    assert_eq!(
        [&result["format"], &result["outcome"], &result["exit_code"], &result["stdout"], &result["stderr"]],
        [&json!(1), &json!("exited"), &json!(7), &json!("hi\n"), &json!("")]
    );
    assert!(result["fuel"].as_u64() > Some(0));
    assert_eq!(project.run(&["run", &file]).expect(7).stdout, "hi\n");
    assert_eq!(
        project.run(&["run", &project.file("trap.wasm", module("unreachable")), "--format", "json"]).expect(125).json()
            ["outcome"],
        "trapped"
    );
}

#[test]
fn a_python_file_gets_its_arguments_and_an_empty_scratch() {
    python_runner();
    let project = Project::empty();
    let script = "\u{feff}import os, sys, json, statistics\r\nprint(os.listdir('/scratch') + list(os.environ), sys.argv[1:])\r\nopen('/scratch/f', 'w').write('x')\r\nprint('\x1b[2J')\r\nsys.exit(3)\r\n";
    let file = project.file("Script.PY", script);
    for _ in 0..2 {
        assert_eq!(project.run(&["run", &file, "--", "-x", "é"]).expect(3).stdout, "[] ['-x', 'é']\n\\u{1b}[2J\n");
    }
    let paths = "import os\nopen('f', 'w').close()\nassert os.listdir('/..') == os.listdir('/')\nfor wrong in (lambda: open('new/', 'w'), lambda: os.unlink('f/')):\n    try: wrong()\n    except OSError as error: print(type(error).__name__)\n";
    assert_eq!(
        project.run(&["run", &project.file("paths.py", paths)]).expect(0).stdout,
        "IsADirectoryError\nNotADirectoryError\n"
    );
    let failed = project.run(&["run", &project.file("bad.py", "1 / 0\n")]).expect(1);
    assert_has(failed.stderr, "line 1, in <module>\n    1 / 0");
}

/// Each `[code]` key, a setting of it, an attack that it stops, and the outcome.
pub const CODE_KEYS: [(&str, &str, &str, &str); 8] = [
    ("fuel", "1_000_000", "spin", "out-of-fuel"),
    ("memory", "'16MiB'", "grow-memory", "out-of-memory"),
    ("time", "'300ms'", "sleep", "timed-out"),
    ("disk", "'1MiB'", "fill-disk", "exited"),
    ("files", "50", "fill-inodes", "exited"),
    ("output", "'1KiB'", "flood-stderr", "exited"),
    ("handles", "50", "flood-handles", "trapped"),
    ("call_size", "'64KiB'", "huge-path", "trapped"),
];

#[test]
fn every_code_key_bites() {
    let project = Project::empty();
    let run = |file: &str, setting: String, argument: &str| {
        project.run(&[
            "run",
            file,
            "--format",
            "json",
            "--policy",
            &project.file("p.toml", format!("[code]\n{setting}")),
            "--",
            argument,
        ])
    };
    let command = project.file("hostile.wasm", guests::command());
    for (key, value, attack, outcome) in CODE_KEYS {
        let result = run(&command, format!("{key} = {value}"), attack).json();
        assert_eq!(
            (&result["outcome"], each(&result["denials"], "key")),
            (&json!(outcome), vec![key.into()]),
            "{result:#}"
        );
        assert_eq!(result["exit_code"], json!((outcome == "exited").then_some(0)));
        match key {
            "fuel" => assert_eq!(result["fuel"], 1_000_000),
            "output" => assert_eq!(result["stderr"], format!("{}\n[output cut off at 1.0 KiB]\n", "x".repeat(1024))),
            _ => {}
        }
    }
    python_runner();
    let result = run(&project.file("a.py", "print('early')\n"), "host_calls = 1".into(), "").json();
    assert!(each(&result["denials"], "key") == ["host_calls"] && result["fuel"].as_u64() > Some(0), "{result}");
    run(&project.file("slow.wasm", guests::slow_to_compile(&command)), "compile_time = '50ms'".into(), "")
        .refused("`compile_time`");
}
