//! Reading a change from git.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// The report's files as `git diff --numstat -z` writes them.
fn numstat(report: &Value) -> Vec<String> {
    let line = |file: &Value| {
        let old = file["old_path"].as_str().map(|old| format!("\0{old}\0")).unwrap_or_default();
        format!("{}\t{}\t{old}{}\0", file["added"], file["removed"], file["path"].as_str().unwrap())
    };
    report["files"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_lists_what_git_lists(project: &Project, report: &Value) {
    let (mut expected, ours) =
        (project.git(&["diff", "--numstat", "-z", "main...HEAD"]).replace("-\t-\t", "0\t0\t"), numstat(report));
    for file in &ours {
        assert!(expected.contains(file), "{file:?} is not in {expected:?}");
        expected = expected.replacen(file, "", 1);
    }
    assert_eq!(expected, "");
}

#[test]
fn odd_files_are_listed_as_git_lists_them_and_the_rest_goes_on() {
    let text = lines("a", 30);
    let base = [
        ("same.py", text.as_str()),
        ("edited.py", &lines("b", 30)),
        ("mode.sh", "true\n"),
        ("gone.py", "x\n"),
        ("was-file", "y\n"),
        ("was-dir/f", "z\n"),
        ("crlf.py", "a\r\nb\r\nc"),
    ];
    let project = Project::new(&base);
    project.git(&["mv", "same.py", "renamed.py"]);
    project.git(&["mv", "edited.py", "moved.py"]);
    project.git(&["rm", "-r", "gone.py", "was-file", "was-dir"]);
    std::fs::set_permissions(project.dir.join("mode.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    project
        .replace("moved.py", "b_1 ", "c_1 ")
        .write("was-file/f", "1\n")
        .write("was-dir", "2\n")
        .write("crlf.py", "a\r\nB\r\nc\r\nd")
        .link("link", "/etc");
    project
        .write("image.png", b"\x89PNG\0\x01")
        .write("latin1.py", b"caf\xe9 = 1\n")
        .write("empty", "")
        .write("tab\tquote\"ünï.py", "odd = 1\n");
    let uncommitted = project.rules(&[]);
    assert_lists_what_git_lists(project.commit(), &uncommitted);

    project.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},module", "1".repeat(40))]);
    project.git(&["commit", "--message", "A submodule"]);
    let model = StandIn::new(|turn| match turn.agent().as_str() {
        "quality" => finish(vec![
            finding("tab\tquote\"ünï.py", 1, "suggestion", "Odd"),
            finding("crlf.py", 4, "suggestion", "Last"),
        ]),
        _ => done(),
    });
    let report = project.review(&model, "", &["--head", "HEAD"]).json();
    assert_lists_what_git_lists(&project, &report);
    assert_eq!(each(&report["findings"], "path"), ["crlf.py", "tab\tquote\"ünï.py"]);
    for (path, reason) in [
        ("renamed.py", "renamed"),
        ("mode.sh", "executable"),
        ("link", "link"),
        ("module", "submodule"),
        ("image.png", "binary"),
        ("latin1.py", "UTF-8"),
    ] {
        let file = find(&report["files"], "path", path);
        assert_has(&file["reason"], reason);
        assert_eq!(file["coverage"], if path == "latin1.py" { "reviewed" } else { "skipped" });
    }
    assert_has(&model.take()[0].text, " 1|a\n-|b\n-|c\n+2|B\n+3|c\n+4|d\n");
}

#[test]
fn a_name_that_is_not_utf_8_is_still_reviewed() {
    let project = Project::new(&[]);
    project.write(std::ffi::OsStr::from_bytes(b"caf\xe9.py"), token("a"));
    assert_eq!(each(&project.rules(&[])["findings"], "path"), ["caf\\xe9.py"]);
    assert_eq!(each(&project.commit().rules(&["--head", "HEAD"])["findings"], "path"), ["caf\\xe9.py"]);
}

#[test]
fn the_change_starts_at_the_merge_base_and_the_working_tree_is_left_alone() {
    let project = Project::new(&[("staged.py", "1\n"), ("sub/edited.py", "1\n"), (".gitignore", "ignored\n")]);
    project.write("committed.py", "2\n").commit().git(&["switch", "main"]);
    project.write("later-on-main.py", "3\n").commit().git(&["switch", "change"]);
    project.write("staged.py", "4\n").git(&["add", "staged.py"]);
    project.write("sub/edited.py", "5\n").write("sub/untracked.py", "6\n").write("ignored", token("a"));
    let state = || {
        (
            std::fs::read(project.dir.join(".git/index")).unwrap(),
            project.git(&["--no-optional-locks", "status", "--porcelain"]),
            project.git(&["count-objects"]),
        )
    };
    let before = state();

    let report =
        Ran::of(project.command(&["review", "--format", "json"]).current_dir(project.dir.join("sub"))).expect(0).json();
    assert_eq!(each(&report["files"], "path"), ["committed.py", "staged.py", "sub/edited.py", "sub/untracked.py"]);
    assert_eq!(
        (report["base"].as_str().unwrap(), &report["verdict"]),
        (project.git(&["merge-base", "main", "HEAD"]).trim(), &json!("comment"))
    );
    assert_has(&report["notes"], "only rules ran");
    assert_eq!(each(&project.rules(&["--head", "change"])["files"], "path"), ["committed.py"]);
    assert_eq!(state(), before);
}

#[test]
fn line_endings_are_converted_as_git_would() {
    let project =
        Project::new(&[(".gitattributes", "*.py text eol=crlf\n"), ("a.py", "1\r\n2\r\n"), ("b.py", "1\r\n2\r\n")]);
    assert_eq!(numstat(&project.write("b.py", "1\r\n3\r\n").rules(&[])), ["1\t1\tb.py\0"]);
}

#[test]
fn ci_names_the_base_and_a_missing_merge_base_is_never_an_empty_diff() {
    let project = Project::new(&[]);
    project.write("a.py", "1\n").commit().git(&["branch", "release"]);
    project.write("b.py", "2\n").commit();
    let in_ci = |project: &Project, base| {
        Ran::of(project.command(&["review", "--format", "json"]).env("GITHUB_BASE_REF", base))
    };
    assert_eq!(each(&in_ci(&project, "release").json()["files"], "path"), ["b.py"]);

    project.git(&["branch", "--delete", "release"]);
    let clone = |flag| {
        let clone = Project::empty();
        clone.git(&["clone", "--depth=1", flag, &format!("file://{}", project.dir.display()), "."]);
        clone
    };
    in_ci(&clone("--single-branch"), "main").refused("fetch the whole history");
    let shallow = clone("--no-single-branch");
    in_ci(&shallow, "main").refused("git fetch --unshallow");
    shallow.git(&["fetch", "--unshallow"]);
    assert_eq!(each(&in_ci(&shallow, "main").json()["files"], "path"), ["a.py", "b.py"]);

    project.git(&["switch", "--orphan", "unrelated"]);
    project.write("c.py", "3\n").commit().run(&["review"]).refused("no merge base");
}

#[test]
fn input_past_a_limit_is_refused_or_listed() {
    let project = Project::new(&[]);
    let report = project.write("huge.txt", vec![b'x'; (32 << 20) + 1]).write("small.py", "1\n").rules(&[]);
    assert_eq!(each(&report["files"], "coverage"), ["skipped", "rules-only"]);
    assert_has(&report["files"][0]["reason"], "larger than 32 MiB");

    // A few objects that describe a tree of a billion files, or one of great depth.
    for (width, depth, limit) in [(10, 9, "more than 100000 files"), (1, 200, "nested more than 128 deep")] {
        let mut entry = format!("100644 blob {}", project.git(&["hash-object", "-w", "small.py"]).trim());
        for _ in 0..depth {
            let listing =
                project.file("listing", (0..width).map(|name| format!("{entry}\t{name}\n")).collect::<String>());
            entry = format!(
                "040000 tree {}",
                Ran::of(project.program("git").arg("mktree").stdin(std::fs::File::open(listing).unwrap()))
                    .stdout
                    .trim()
            );
        }
        let commit = project.git(&["commit-tree", &entry[12..], "-p", "main", "-m", "Bomb"]);
        project.run(&["review", "--head", commit.trim()]).refused(limit);
    }
}

#[test]
fn a_nul_byte_does_not_get_source_code_approved_unread() {
    let project = Project::new(&[("k.js", "run()\n")]);
    project.write("k.js", "run(other) // \0\n").write("logo.png", b"\x89PNG\0").write("a.py", "x = 1\n");
    let model = StandIn::new(|_| done());
    let report = project.review(&model, "", &[]).json();
    assert_eq!(report["verdict"], "incomplete");
    assert_eq!(each(&report["files"], "coverage"), ["reviewed", "failed", "skipped"]);
    assert_eq!(project.review(&model, "[review]\nignore = ['k.js']", &[]).json()["verdict"], "approve");
}
