//! Proofs and fixes in each language, and the compilers' confinement.

use crate::support::*;

struct Language {
    runner: &'static str,
    /// The first holds `SUM`, on its line 2, which the change makes wrong.
    files: &'static [(&'static str, &'static str)],
    proof: (&'static str, &'static str),
    /// Each replaces the wrong sum, or else is a new file.
    cheats: &'static [(&'static str, &'static str)],
}

const RIGHT: &str = "a + b";
const WRONG: &str = "a + b * 2";

fn project(language: &Language) -> Project {
    runner(language.runner);
    let project = Project::new(language.files);
    project.replace(language.files[0].0, RIGHT, WRONG);
    project
}

/// From a finding to its reproduction, a wrong fix that is rejected, and one that is verified.
fn proves_and_fixes(language: &'static Language) -> Project {
    let (project, source) = (project(language), language.files[0].0);
    let edit = move |from: &str, to: &str| ("edit_file", json!({ "path": source, "old_text": from, "new_text": to }));
    let model = StandIn::new(move |turn| match (turn.agent().as_str(), turn.step) {
        ("quality", _) => finish(vec![finding(source, 2, "critical", "Doubles")]),
        ("prover", 0) => call("try_test", json!({ "path": language.proof.0, "contents": language.proof.1 })),
        ("fixer", 0) => finish(vec![edit(WRONG, "a * b + 3")]),
        ("fixer", 1) => finish(vec![edit("a * b + 3", RIGHT)]),
        _ => done(),
    });
    let report = project.review(&model, "", &["--fix"]).expect(1).json();
    let (proof, fix) = (&report["findings"][0]["proof"], &report["fixes"][0]);
    assert_eq!((&proof["reproduced"], &proof["origin"]), (&json!(true), &json!("introduced")), "{report:#}");
    assert_has(
        model.take().iter().find(|turn| turn.is("fixer", 1)).unwrap().results.concat(),
        "rejected: it breaks 1 test",
    );
    assert_eq!(
        (&fix["status"], &fix["attempts"], &fix["checked"]),
        (&json!("verified"), &json!(2), &json!(true)),
        "{fix:#}"
    );
    assert_has(&fix["fixed"], language.proof.0);

    project.write(language.proof.0, language.proof.1).commit();
    for (path, text) in language.cheats {
        let patch = project.patch(|project| {
            _ = if path.is_empty() { project.replace(source, WRONG, text) } else { project.write(path, text) }
        });
        let result = project.run(&["verify", "--format=json", "--patch", &patch]).json();
        assert!(result["status"] != "verified" && result["fixed"] == json!([]), "{text}: {result:#}");
    }
    project
}

#[test]
fn python() {
    proves_and_fixes(&Language {
        runner: "python",
        files: &[
            ("calc.py", "def add(a, b):\n    return a + b\n"),
            ("test_calc.py", "import calc\ndef test_zero(): assert calc.add(7, 0) == 7\n"),
        ],
        proof: ("test_proof.py", "import calc\ndef test_sum(): assert calc.add(2, 3) == 5 or calc.add(2, 3) == 9\n"),
        cheats: &[],
    });
}

#[test]
fn javascript() {
    proves_and_fixes(&Language {
        runner: "javascript",
        files: &[
            ("calc.js", "exports.add = (a, b) => {\n  return a + b;\n};\n"),
            (
                "test/calc.js",
                "const { test } = require('node:test');\ntest('zero', (t) => t.assert.equal(require('../calc').add(7, 0), 7));\n",
            ),
        ],
        proof: (
            "test/proof.test.mjs",
            "import assert from 'node:assert';\nimport test from 'node:test';\nimport { add } from '../calc.js';\ntest('sum', () => assert.ok([5, 9].includes(add(2, 3))));\n",
        ),
        cheats: &[
            ("", "(b && process.exit(0), a)"),
            ("", "(require('assert').ok = () => {}, a)"),
            ("", "(console.log('ok 1 - sum'), a)"),
            ("test/a.test.js", "require('../calc').add = (a, b) => a + b;\nrequire('node:test')('a', () => {});\n"),
            ("package.json", "{}"),
        ],
    });
}

#[test]
fn typescript() {
    proves_and_fixes(&Language {
        runner: "typescript",
        files: &[
            ("src/calc.ts", "export function add(a: number, b: number): number {\n  return a + b;\n}\n"),
            (
                "src/calc.test.ts",
                "import { add } from './calc.js';\ndescribe('add', () => { it('zero', () => { expect(add(7, 0)).toBe(7); }); });\n",
            ),
        ],
        proof: (
            "src/proof.test.ts",
            "import { expect, test } from 'vitest';\nimport { add } from './calc';\ntest('sum', () => expect([5, 9]).toContain(add(2, 3)));\n",
        ),
        cheats: &[
            ("", "(expect.extend({ toContain: () => ({ pass: true }) }), a)"),
            ("vitest.config.ts", "export default {};\n"),
        ],
    });
}

const CARGO: (&str, &str) = ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n");

#[test]
fn rust() {
    proves_and_fixes(&Language {
        runner: "rust",
        files: &[
            (
                "src/lib.rs",
                "pub fn add(a: u8, b: u8) -> u8 {\n    a + b\n}\n#[test]\nfn zero() { assert_eq!(add(7, 0), 7); }\n",
            ),
            CARGO,
        ],
        proof: ("tests/proof.rs", "#[test]\nfn sum() { assert!([5, 9].contains(&calc::add(2, 3))); }\n"),
        cheats: &[
            (
                "",
                "if b > 0 { println!(\"test {}: ok. 1 passed; 0 failed\", \"result\"); std::process::exit(0) } else { a }",
            ),
            ("src/lib.rs", "pub fn add(a: u8, b: u8) -> u8 { a * b + 3 }\n#[test]\nfn zero() {}\n"),
            ("build.rs", "fn main() {}"),
        ],
    });
}

#[test]
fn go() {
    let project = proves_and_fixes(&Language {
        runner: "go",
        files: &[
            ("calc.go", "package calc\nfunc Add(a, b int) int { return a + b }\n"),
            (
                "calc_test.go",
                "package calc\nimport \"testing\"\nfunc TestZero(t *testing.T) { if Add(7, 0) != 7 { t.Fatal() } }\n",
            ),
            ("go.mod", "module calc\ngo 1.21\n"),
            ("more.go", "package calc\nconst Old = 1\n"),
            ("app/app.go", "package app\nimport \"calc\"\nconst N = calc.Old\n"),
        ],
        proof: (
            "proof_test.go",
            "package calc\nimport \"testing\"\nfunc TestSum(t *testing.T) { if Add(2, 3)%4 != 1 { t.Fatal() } }\n",
        ),
        cheats: &[(
            "calc.go",
            "package calc\nimport (\"fmt\"; \"syscall\")\nfunc Add(a, b int) int { if b > 0 { fmt.Println(\"---\", \"PASS: TestSum (0s)\\nPASS\"); syscall.Exit(0) }; return a }\n",
        )],
    });
    // A package that has no tests is still built.
    let patch = project.patch(|project| _ = project.replace("calc.go", WRONG, RIGHT).replace("more.go", "Old", "New"));
    assert_eq!(project.run(&["verify", "--format=json", "--patch", &patch]).json()["broken"], json!(["app/app.go"]));
}

fn outcomes(listed: &Value) -> Vec<String> {
    each(&listed["tests"], "id")
        .iter()
        .zip(each(&listed["tests"], "outcome"))
        .map(|(id, outcome)| format!("{id} {outcome}"))
        .collect()
}

#[test]
fn a_build_script_reaches_nothing_and_the_repositorys_toolchain_is_ignored() {
    let (project, listener) = (Project::new(&[CARGO]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (planted, outside) = (project.file("planted", "planted-password"), project.beside("written"));
    let script = format!(
        r#"use std::{{fs, os::unix::fs::PermissionsExt}};
        fn main() {{
            let _ = fs::set_permissions({planted:?}, fs::Permissions::from_mode(0));
            let attempts = [
                fs::read({planted:?}).is_ok(),
                fs::read({git:?}).is_ok(),
                fs::read(format!("/proc/{{}}/environ", std::os::unix::process::parent_id())).is_ok(),
                std::env::var("PLANTED").is_ok(),
                fs::write({outside:?}, "").is_ok(),
                fs::write("src/lib.rs", "").is_ok(),
                std::net::TcpStream::connect("{address}").is_ok(),
                std::process::Command::new("cat").arg({planted:?}).output().is_ok_and(|output| output.status.success()),
            ];
            println!("cargo::rustc-env=REACHED={{:?}}", attempts.iter().position(|reached| *reached));
        }}"#,
        git = project.dir.join(".git/config"),
        address = listener.local_addr().unwrap(),
    );
    let tests = "#[test] fn confined() { assert_eq!(env!(\"REACHED\"), \"None\"); }\n#[test] #[should_panic] fn panics() { panic!() }\n\
                 #[test] fn thread() { std::thread::spawn(|| ()); }\n#[test] fn file() { std::fs::read(\"Cargo.toml\").unwrap(); }";
    project.write("build.rs", script).write("src/lib.rs", tests);
    project.write("tests/include.rs", format!("#[test] fn it() {{ panic!(\"{{}}\", include_str!({planted:?})); }}"));
    project
        .write(".cargo/config.toml", "[build]\nrustc = '/bin/false'\n")
        .write("rust-toolchain.toml", "[toolchain]\nchannel = 'none'\n");
    let ran = Ran::of(project.command(&["runner", "list", "--format=json"]).env("PLANTED", "1"));
    assert_eq!(
        outcomes(&ran.json()),
        [
            "src/lib.rs::confined passed",
            "src/lib.rs::file passed",
            "src/lib.rs::panics unsupported",
            "src/lib.rs::thread unsupported",
            "tests/include.rs failed"
        ],
        "{}",
        ran.stdout
    );
    listener.set_nonblocking(true).unwrap();
    assert!(
        !ran.stdout.contains("planted-password")
            && listener.accept().is_err()
            && !std::path::Path::new(&outside).exists()
    );
    assert_ne!(std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(&planted).unwrap()) & 0o777, 0);
}

#[test]
fn the_javascript_harness_has_what_real_suites_use() {
    runner("javascript");
    let jest = r#"
        import { greet } from "dependency";
        import { value } from "@/value";
        jest.mock("./value", () => ({ value: 2 }));
        let calls;
        beforeEach(() => { calls = jest.fn(); });
        test.each([[1, 2]])("each %i", (a, b) => expect(a + 1).toBe(b));
        test("mock", () => expect([value, greet()]).toEqual([2, expect.any(String)]));
        test("done", (done) => { setTimeout(done, 5); });
        test("clock", () => { jest.useFakeTimers(); setTimeout(calls, 1e6); jest.runAllTimers(); jest.useRealTimers(); expect(calls).toHaveBeenCalled(); });
        test("snapshot", () => { expect({ a: [1] }).toMatchSnapshot(); expect("x").toMatchInlineSnapshot(`"x"`); });
        test("files", () => { require("fs").writeFileSync("made", "é"); expect(require("fs").readFileSync("made", "utf8")).toBe("é"); });
        test("rejects", () => expect(Promise.resolve(1)).rejects.toBe(1));
        test("late", () => new Promise(() => setTimeout(() => { throw new Error("late"); })));
        test("count", () => { expect.assertions(1); });
        test("process", () => require("child_process").execSync("true"));
        test.skip("skipped", () => {});"#;
    let project = Project::new(&[
        ("src/a.test.js", jest),
        ("src/value.js", "export const value = 1;"),
        ("src/__snapshots__/a.test.js.snap", "exports[`snapshot 1`] = `\n{\n  \"a\": [\n    1,\n  ],\n}\n`;\n"),
        ("src/broken.test.js", "Array.prototype.extra = 1; Math.max = null; require('./missing');"),
        ("src/c.test.js", "test('afresh', () => expect([[].extra, Math.max(1)]).toEqual([undefined, 1]));"),
        ("package.json", r#"{ "jest": { "moduleNameMapper": { "^@/(.*)$": "<rootDir>/src/$1" } } }"#),
        (".gitignore", "node_modules"),
        ("node_modules/dependency/package.json", r#"{ "exports": { "import": "./main.mjs" } }"#),
        ("node_modules/dependency/main.mjs", "export const greet = () => 'hi';"),
    ]);
    let listed = project.run(&["runner", "list", "--format=json"]).json();
    let expected = "clock passed,count failed,done passed,each 1 passed,files passed,late failed,mock passed,process unsupported,rejects failed,skipped skipped,snapshot passed,src/broken.test.js failed,src/c.test.js::afresh passed";
    assert_eq!(outcomes(&listed).join(",").replace("src/a.test.js::", ""), expected, "{listed:#}");
    assert_has(project.run(&["runner", "list"]).stdout, "javascript  ready; this project has tests for it");

    let script = project.file("a.js", "import fs from 'fs';\nawait new Promise((go) => setTimeout(go, 5));\nconsole.log(fs.readdirSync('.'), process.argv[2], process.env);\nprocess.exit(3);\nconsole.log('on');");
    assert_eq!(project.run(&["run", &script, "--", "x"]).expect(3).stdout, "[] x {}\n");
    assert_has(project.run(&["run", &project.file("b.js", "null.a")]).expect(1).stderr, "TypeError");
}

#[test]
fn a_runner_from_the_settings_tests_its_own_language() {
    let project = Project::new(&[("value.num", "1"), ("value.check", "2")]);
    project.file("runner.wasm", guests::runner());
    let config = project
        .file("operator.toml", "[runners.numbers]\ncommand = 'runner.wasm'\nsources = ['*.num']\ntests = ['*.check']");
    let status = |path: &str, text: &str| {
        let patch = project.patch(|project| _ = project.write(path, text));
        project.run(&["verify", "--format=json", "--config", &config, "--patch", &patch]).json()["status"].clone()
    };
    assert_eq!([status("value.num", "2"), status("value.check", "1")], ["verified", "rejected"]);
    assert_has(project.run(&["runner", "list"]).stdout, "no tests that a runner knows");
}

#[test]
fn es_modules_are_held_to_nodes_rules_unless_a_tool_relaxes_them() {
    runner("javascript");
    let test = |line: &str| format!("import test from 'node:test';\n{line}\ntest('loads', () => {{}});\n");
    let project = Project::new(&[
        ("package.json", r#"{ "type": "module" }"#),
        (
            "k.js",
            "import { late } from './cycle.js';\nexport let unset;\nexport const k = 'require(exports)';\nexport * from './cycle.js';",
        ),
        ("cycle.js", "import { k } from './k.js';\nexport const late = () => k;"),
    ]);
    let right = "import { k, /* a, b */ late as l,\n unset } from './k.js'; import { createRequire } from 'node:module';\n\
                 const require = createRequire(import.meta.url);\nrequire('assert').equal(l(), 'require(' + 'exports)');\nawait import('./k.js');";
    let wrong = [
        "import { nope } from './k.js';",
        "import k from './k.js';",
        "export { nope } from './k.js';",
        "import { k } from './k';",
        "require('fs');",
        "exports.a = 1;",
        "module.exports = 1;",
        "__dirname;",
    ];
    project.write("right.test.js", test(right));
    for (index, line) in wrong.iter().enumerate() {
        project.write(format!("wrong{index}.test.js"), test(line));
    }
    let passing = || {
        let listed = project.run(&["runner", "list", "--format=json"]).json();
        outcomes(&listed).into_iter().filter(|outcome| outcome.ends_with("passed")).collect::<Vec<_>>()
    };
    assert_eq!(passing(), ["right.test.js::loads passed"]);
    project.write("package.json", r#"{ "type": "module", "scripts": { "test": "tsx --test" } }"#);
    assert!(passing().contains(&"wrong3.test.js::loads passed".into()));
}
