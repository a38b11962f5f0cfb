//! Credentials are found everywhere, and leave by no route.

use crate::support::*;

fn private_key(seed: &str) -> String {
    let body: String = (0..5).map(|line| format!("{}\n", blake3::hash(format!("{seed}{line}").as_bytes()))).collect();
    format!("-----BEGIN {0}-----\n{body}-----END {0}-----\n", "PRIVATE KEY")
}

#[test]
fn every_added_line_is_read_hidden_noise_and_binary_included() {
    let project = Project::new(&[("old.py", &format!("a = '{}'\n", token("old"))), ("swap.py", &token("before"))]);
    let utf16: Vec<u8> =
        format!("\u{feff}x\r\nkey = {}\r\n", token("16")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    project
        .write(".env", format!("A=1\r\nB={}\r\n", token("env")))
        .write("Cargo.lock", token("lock"))
        .write("id_rsa", private_key("a"))
        .write("wide.txt", utf16);
    project.write("old.py", format!("a = '{}'\nb = 1\n", token("old"))).write("swap.py", token("after"));
    project.write("fixture.py", format!("\na = '{}'  # palisade:allow-secret\n", token("ok")));
    let report = project.rules(&[]);
    assert_eq!(each(&report["findings"], "path"), [".env", "Cargo.lock", "id_rsa", "swap.py", "wide.txt"]);
    assert_eq!(each(&report["findings"], "line"), ["2", "1", "1", "1", "2"]);
    assert!(each(&report["findings"], "severity").iter().all(|severity| severity == "critical"));
    assert_eq!(report["allowed"], json!([{ "path": "fixture.py", "line": 2, "kind": "GitHub token" }]));
    assert_has(
        project.run(&["review"]).expect(1).stdout,
        "fixture.py:2 holds a credential (GitHub token) that is marked as allowed",
    );
}

#[test]
fn no_secret_or_hidden_file_reaches_a_model_a_report_or_a_log() {
    let [added, removed, unchanged, named, said] = ["added", "removed", "unchanged", "named", "said"].map(token);
    let key = private_key("k");
    let base = [
        ("a.py", format!("old = '{removed}'\n")),
        ("quiet.py", format!("{unchanged}\n{}", StandIn::key())),
        ("key.txt", key.clone()),
        (".env.prod", lines("planted-password", 9)),
    ];
    let project = Project::new(&base.each_ref().map(|(path, contents)| (*path, contents.as_str())));
    project
        .write("a.py", format!("new = '{added}'\n"))
        .write(".env", format!("P=planted-password {added}\n"))
        .write(format!("{named}.txt"), "x\n")
        .link("link", ".env");
    // Its hunk shows the body of the key, and not the header that gives it away.
    project.replace("key.txt", "-----END PRIVATE KEY-----\n", "-----END PRIVATE KEY-----\nmore\n").git(&[
        "mv",
        ".env.prod",
        "moved.txt",
    ]);
    project.git(&["add", "--all"]);
    project.git(&["commit", "--message", &format!("Use {said}")]);

    let echoed = added.clone();
    let model = StandIn::new(move |turn| match turn.step {
        0 => {
            let reads = ["a.py", "quiet.py", "key.txt", ".env", "link", "moved.txt"]
                .into_iter()
                .flat_map(|path| ["read_file", "read_diff"].map(|tool| (tool, json!({ "path": path }))));
            Answer::Calls(reads.chain([("search", json!({ "pattern": "." }))]).collect())
        }
        _ if turn.agent() == "quality" => finish(vec![finding("quiet.py", 1, "warning", &format!("It is {echoed}"))]),
        _ => done(),
    });
    let out = project.beside("out");
    let ran = project.review(&model, "", &["--out", &out, "--log", "debug"]).expect(1);
    let mut everything: Vec<String> = model.take().into_iter().map(|turn| turn.body).collect();
    assert_has(everything.concat(), "new = 'ghp_****");
    everything.extend([ran.stdout, ran.stderr]);
    everything
        .extend(["report.json", "report.md", "transcript.jsonl"].map(|file| project.read(&format!("{out}/{file}"))));
    everything.extend(["text", "sarif"].map(|format| project.run(&["review", "--format", format]).stdout));
    for secret in
        [&added, &removed, &unchanged, &named, &said, &StandIn::key(), key.lines().nth(4).unwrap(), "planted-password"]
    {
        assert_eq!(everything.iter().position(|text| text.contains(secret)), None, "{secret}");
    }
}
