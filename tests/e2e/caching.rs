//! What is sent, and what need not be sent again.

use crate::support::*;

/// Ten files and 300 lines.
fn medium() -> Project {
    let (project, path) = (Project::empty(), |index| format!("src/file{index}.py"));
    let head = |index| lines(&format!("value{index}"), 80);
    // In each file, five runs of three lines are replaced.
    let base = |index| {
        head(index)
            .lines()
            .enumerate()
            .map(|(at, line)| {
                format!("{}\n", if (4..7).contains(&(at % 16)) { line.replace("compute", "old") } else { line.into() })
            })
            .collect::<String>()
    };
    (0..10).for_each(|index| _ = project.write(path(index), base(index)));
    let project = project.init();
    (0..10).for_each(|index| _ = project.write(path(index), head(index)));
    project.commit();
    project
}

/// For each request, how many of its bytes repeat the start of no earlier one.
fn uncached(turns: &[Turn]) -> Vec<usize> {
    let shared = |a: &Turn, b: &Turn| a.body.bytes().zip(b.body.bytes()).take_while(|(a, b)| a == b).count();
    (0..turns.len())
        .map(|index| {
            turns[index].body.len()
                - turns[..index].iter().map(|earlier| shared(earlier, &turns[index])).max().unwrap_or(0)
        })
        .collect()
}

fn finder(protocol: Protocol) -> StandIn {
    StandIn::speaking(protocol, |turn| match turn.agent().as_str() {
        "coordinator" => done(),
        _ if turn.step == 0 => call("search", json!({ "pattern": "value3_7 " })),
        "security" if turn.text.contains("+7|value3_7 = compute") => {
            finish(vec![finding("src/file3.py", 7, "warning", "Found")])
        }
        _ => done(),
    })
}

#[test]
fn prefixes_repeat_a_re_run_sends_nothing_and_a_push_sends_little() {
    for protocol in Protocol::ALL {
        let (project, model) = (medium(), finder(protocol));
        let first = project.review(&model, "", &[]).json();
        let turns = model.take();
        let (fresh, sent) = (uncached(&turns), turns[1..].iter().map(|turn| turn.body.len()).sum::<usize>());
        let repeated = 1.0 - fresh[1..].iter().sum::<usize>() as f64 / sent as f64;

        let again = project.review(&model, "", &[]).json();
        assert_eq!(
            (model.take().len(), &again["findings"], &again["files"], &again["verdict"]),
            (0, &first["findings"], &first["files"], &first["verdict"])
        );

        let pushed = project.replace("src/file8.py", "rate=5)", "rate=55)").commit().review(&model, "", &[]).json();
        let later = model.take();
        assert!(
            later.iter().any(|turn| turn.text.contains("rate=55"))
                && later.iter().all(|turn| !turn.text.contains("value2_5"))
        );
        assert_eq!(
            (&pushed["findings"], each(&pushed["files"], "coverage")),
            (&first["findings"], vec!["reviewed".into(); 10])
        );
        let share = uncached(&later).iter().sum::<usize>() as f64 / fresh.iter().sum::<usize>() as f64;
        println!(
            "{protocol:?}: {repeated:.3} repeated; first run {} uncached bytes; a push sends {share:.3} of that",
            fresh.iter().sum::<usize>()
        );
        assert!(repeated >= 0.85 && share <= 0.25, "{protocol:?}: {repeated} {share}");
    }
}

#[test]
fn results_are_keyed_on_content_and_set_up_and_failures_are_not_kept() {
    let failing = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    let flag = failing.clone();
    let model = StandIn::new(move |turn| match turn.agent().as_str() {
        "security" if flag.load(std::sync::atomic::Ordering::SeqCst) => Answer::Text("Eh?".into()),
        "quality" if turn.text.contains("+5|value0_5 = danger") => {
            finish(vec![finding("src/file0.py", 4, "critical", "Danger")])
        }
        _ => done(),
    });
    let project = medium();
    assert_eq!(project.review(&model, "", &[]).json()["verdict"], "incomplete");
    model.take();
    failing.store(false, std::sync::atomic::Ordering::SeqCst);
    assert_eq!(project.review(&model, "", &[]).json()["verdict"], "approve");
    assert_eq!(model.take().iter().map(Turn::agent).collect::<Vec<_>>(), ["security"]);

    for (settings, args) in [("[models.'test/model']\neffort = 'high'", &[][..]), ("", &["--no-cache"])] {
        project.review(&model, settings, args);
        assert_eq!(model.take().len(), 4);
    }
    assert_eq!(
        project.replace("src/file0.py", "5 = compute", "5 = danger").review(&model, "", &[]).json()["verdict"],
        "block"
    );
    assert_eq!(
        project.replace("src/file0.py", "danger", "compute").review(&model, "", &[]).json()["verdict"],
        "approve"
    );
}

#[test]
fn given_the_earlier_report_findings_keep_their_ids_as_lines_move_and_files_are_renamed() {
    let (project, model) = (medium(), finder(Protocol::Chat));
    let out = project.write("src/key.py", format!("key = '{}'\n", token("a"))).commit().beside("out");
    let first = project.review(&model, "", &["--no-cache", "--out", &out]).json();
    let next = || {
        model.take();
        project.commit().review(&model, "", &["--no-cache", "--previous", &out, "--out", &out]).json()
    };
    let places = |report: &Value| {
        each(&report["findings"], "path")
            .into_iter()
            .zip(each(&report["findings"], "line"))
            .map(|(path, line)| format!("{path}:{line}"))
            .collect::<Vec<_>>()
    };

    project.replace("src/file3.py", "value3_1 ", "\n\nvalue3_1 ").replace("src/key.py", "key", "\nkey");
    let moved = next();
    assert_eq!(
        (places(&moved), each(&moved["findings"], "id")),
        (vec!["src/key.py:2".into(), "src/file3.py:9".into()], each(&first["findings"], "id"))
    );
    assert!(model.take().iter().all(|turn| !turn.text.contains("value2_5")));

    project.git(&["mv", "src/file3.py", "src/renamed.py"]);
    project.git(&["mv", "src/key.py", "key.py"]);
    let renamed = next();
    assert_eq!(
        (places(&renamed), each(&renamed["findings"], "id")),
        (vec!["key.py:2".into(), "src/renamed.py:9".into()], each(&first["findings"], "id"))
    );

    // Its own line changes, so the reviewer that found it looks again, small as the push is.
    project.replace("src/renamed.py", "value3_7 = compute", "value3_7 = safe");
    assert_eq!(places(&next()), ["key.py:2"]);
    assert_has(
        &model.take().iter().find(|turn| turn.agent() == "security").unwrap().text,
        "\"src/renamed.py\", warning: Found",
    );
}

#[test]
fn a_finding_that_is_fixed_in_another_file_is_challenged_and_dropped() {
    let model = StandIn::new(|turn| match turn.agent().as_str() {
        "quality" if turn.text.contains("guard") => {
            finish(vec![("mark_fixed", json!({ "id": turn.id_of("Unguarded"), "reason": "The caller checks." }))])
        }
        "quality" => finish(vec![finding("src/file3.py", 7, "critical", "Unguarded")]),
        "coordinator" if turn.text.contains("The caller checks.") => {
            finish(vec![("drop_finding", json!({ "id": turn.id_of("Unguarded"), "reason": "It does." }))])
        }
        _ => done(),
    });
    let project = medium();
    project.review(&model, "", &[]).expect(1);
    let report = project.replace("src/file8.py", "compute", "guard").commit().review(&model, "", &[]).expect(0).json();
    assert_eq!((&report["verdict"], &report["dropped"][0]["reason"]), (&json!("approve"), &json!("It does.")));
}

#[test]
fn a_report_that_no_model_made_settles_nothing() {
    let (project, model) = (medium(), finder(Protocol::Chat));
    let earlier = project.file("earlier.json", project.rules(&[]).to_string());
    let report = project.review(&model, "", &["--previous", &earlier]).json();
    assert_eq!(each(&report["findings"], "title"), ["Found"]);
    assert_has(&report["notes"], "the whole change was read");
}

#[test]
fn a_re_review_never_loses_a_finding_by_accident() {
    let model = StandIn::new(|turn| match turn.agent().as_str() {
        _ if turn.text.contains("blackout") => Answer::error(400, "invalid_request_error", "down"),
        "quality" if turn.text.contains("lesser") => finish(vec![finding("a.py", 5, "suggestion", "Lesser")]),
        "quality" if !turn.text.contains("mended") => {
            finish(vec![finding("a.py", 5, "critical", "Grave"), finding("caller.py", 5, "critical", "Caller")])
        }
        _ => done(),
    });
    let project = Project::new(&[("caller.py", &lines("c", 9))]);
    project.write("a.py", lines("a", 40)).commit();
    let first = project.file("first.json", project.review(&model, "", &["--no-cache"]).expect(1).stdout);
    let after = |line: &str, word: &str| {
        let report =
            project.replace("a.py", line, word).review(&model, "", &["--no-cache", "--previous", &first]).json();
        project.git(&["reset", "--hard"]);
        (each(&report["findings"], "title").join(" "), each(&report["dropped"], "title").join(" "))
    };
    assert_eq!(after("a_30 ", "lesser "), ("Grave Caller Lesser".into(), "".into()));
    assert_eq!(after("a_7 ", "blackout "), ("Grave Caller".into(), "".into()));
    assert_eq!(after("a_7 ", "mended "), ("Caller".into(), "Grave".into()));

    // The base moves under the finding that is outside the change.
    project.git(&["switch", "main"]);
    project.replace("caller.py", "c_6 ", "other ").commit().git(&["rebase", "main", "change"]);
    let report = project.review(&model, "", &["--no-cache", "--previous", &first]).expect(1).json();
    assert_eq!(each(&report["findings"], "title"), ["Grave", "Caller"]);
}

#[test]
fn a_linters_warning_cannot_stand_for_a_critical_finding() {
    let model = StandIn::new(|turn| match (turn.agent().as_str(), turn.step) {
        ("quality", _) => finish(vec![finding("a.py", 1, "critical", "Grave")]),
        ("coordinator", 0) => call(
            "merge_findings",
            json!({ "duplicate": turn.id_of("Grave"), "kept": turn.id_of("Lint"), "reason": "Same." }),
        ),
        _ => done(),
    });
    let project = Project::new(&[]);
    let result = |uri| json!({ "level": "error", "message": { "text": "Lint" }, "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri } } }] });
    let sarif = project.file(
        "l.sarif",
        json!({ "version": "2.1.0", "runs": [{ "results": [result("a.py"), result("secrets.yaml")] }] }).to_string(),
    );
    project.write("a.py", "x = 1\n").write("secrets.yaml", "a: 1\n");
    for _ in 0..2 {
        assert_eq!(project.review(&model, "", &["--sarif", &sarif]).expect(1).json()["findings"][0]["title"], "Grave");
    }
    python_runner();
    let report =
        project.write("test_a.py", "def test(): pass\n").review(&model, "", &["--sarif", &sarif, "--fix"]).json();
    assert_eq!(
        (each(&report["agents"], "name").iter().filter(|name| *name == "fixer").count(), &report["failures"]),
        (2, &json!([]))
    );
}
