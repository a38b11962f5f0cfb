//! Bad input gets one clear message and exit 2.

use crate::support::*;

#[test]
fn mistakes_are_named() {
    let empty = Project::empty();
    empty.run(&["review"]).refused("not in a git repository");
    empty.run(&["verify", "--patch", "x"]).refused("not in a git repository");
    empty.git(&["init"]);
    empty.run(&["review"]).refused("no commits");

    let project = Project::new(&[("a.py", "x = 1\n")]);
    let file = |name: &str, contents: &[u8]| project.file(name, contents);
    let component = |name: &str, text: &str| file(name, &wat::parse_str(text).unwrap());
    let table: [(&[&str], &str); _] = [
        (&["review", "--base", "nonesuch"], "`nonesuch` is not a commit"),
        (&["review", "--head", "HEAD:a.py"], "is not a commit"),
        (&["review", "--model", "gpt"], "PROVIDER/NAME"),
        (&["review", "--model", "openai/m"], "OPENAI_API_KEY"),
        (&["review", "--policy", "strcit"], "no such policy"),
        (
            &["review", "--policy", &file("p.toml", b"[agents]\nmemroy = 1")],
            "line 2: unknown key `memroy`; did you mean `memory`?",
        ),
        (&["review", "--policy", &file("q.toml", b"[code]\nmemory = 'lots'")], "q.toml, line 2"),
        (&["review", "--policy", &file("r.toml", b"\xff\xfe[\0")], "save it as UTF-8"),
        (
            &["review", "--config", &file("c.toml", b"\n[routng]")],
            "line 2: unknown key `routng`; did you mean `routing`?",
        ),
        (&["review", "--config", "missing.toml"], "missing.toml"),
        (&["review", "--agent", &file("text.wasm", b"hello")], "not a WebAssembly binary"),
        (&["review", "--agent", &file("short.wasm", &guests::reviewer()[..5000])], "cannot load the agent"),
        (&["review", "--agent", &component("idle.wasm", "(component)")], "a reviewer exports `review`"),
        (
            &[
                "review",
                "--agent",
                &component(
                    "http.wasm",
                    r#"(component (import "wasi:http/outgoing-handler@0.2.0" (instance (export "handle" (func)))))"#,
                ),
            ],
            "wasi:http",
        ),
        (&["review", "--agent", &file("huge.wasm", &vec![0; (64 << 20) + 1])], "larger than the limit"),
        (&["review", "--agent", &file("security.wasm", &guests::reviewer())], "rename"),
        (&["review", "--sarif", &file("s.sarif", b"{}")], "not SARIF"),
        (&["review", "--previous", &file("old.json", b"{\"format\": 2}")], "format 2 is unknown"),
        (&["review", "--out", "a.py"], "cannot keep the run"),
        (&["review", "--out", &file("report.md", b"Mine").replace("/report.md", "")], "would overwrite report.md"),
        (&["verify", "--patch", &file("a.patch", b"not a patch\n")], "not a unified diff"),
        (
            &["verify", "--patch", &file("b.patch", b"--- a/a.py\n+++ b/a.py\n@@ -1,5 +1,5 @@\n-x\n")],
            "not a unified diff",
        ),
        (&["verify", "--patch", &file("c.patch", b"")], "not a unified diff"),
        (&["runner", "install", "pyhton"], "did you mean `python`?"),
        (&["run", &component("library.wasm", "(component)")], "not a WASI command"),
    ];
    for (args, message) in table {
        project.run(args).refused(message);
    }
    Project::new(&[(".palisade/codex/a.md", "## A-1: x\n- level: MUST\n- pattern: `(`")])
        .run(&["review"])
        .refused(".palisade/codex/a.md (in the base), line 3");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let project = Project::new(&[]);
    Ran::of(project.write("a.py", token("a")).command(&["review"]).stdout(writer.try_clone().unwrap()).stderr(writer))
        .expect(1);
}
