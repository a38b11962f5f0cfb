//! `palisade apply` and `palisade undo`.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Two fixes, one in each of two files, of which the first has CRLF and a mode of its own.
fn project() -> (Project, Vec<String>) {
    python_runner();
    let rule = "## R-1: No old\n- level: SHOULD\n- pattern: `old`\n- rewrite: `new`\n";
    let project = Project::new(&[(".palisade/codex/r.md", rule), ("test_it.py", "import a, b\ndef test(): pass\n")]);
    project.write("a.py", "A = 'old'\r\nZ = 1").write("b.py", "B = 'old'\n");
    std::fs::set_permissions(project.dir.join("a.py"), std::fs::Permissions::from_mode(0o750)).unwrap();
    let ids = each(&project.commit().rules(&["--fix", "--out", &project.beside("out")])["fixes"], "finding");
    (project, ids)
}

fn state(project: &Project) -> (String, String, u32, String, String) {
    let mode = project.dir.join("a.py").metadata().unwrap().permissions().mode();
    (
        project.read("a.py"),
        project.read("b.py"),
        mode,
        project.git(&["status", "--porcelain"]),
        project.git(&["rev-parse", "HEAD"]),
    )
}

#[test]
fn chosen_fixes_are_written_and_undone_exactly() {
    let (project, ids) = project();
    let before = state(&project);
    project.run(&["apply", "--fix", &ids[0][..6]]).expect(0);
    let half = state(&project);
    assert_eq!((half.0.as_str(), &half.1, half.2), ("A = 'new'\r\nZ = 1", &before.1, before.2));
    project.run(&["apply", &project.beside("out"), "--fix", &ids[1]]).expect(0);

    project.write("b.py", "mine\n").run(&["undo"]).refused("b.py has changed");
    project.write("b.py", "B = 'new'\n").run(&["undo"]).expect(0);
    assert_eq!(state(&project), half);
    project.run(&["undo"]).expect(0);
    assert_eq!(state(&project), before);
    project.run(&["undo"]).refused("nothing to undo");
}

#[test]
fn one_stale_or_hostile_fix_stops_them_all() {
    let (project, _) = project();
    let before = state(project.write("b.py", "B = 'old'\nC = 1\n"));
    project.run(&["apply"]).refused("stale: b.py");
    project.git(&["update-index", "--skip-worktree", "b.py"]);
    project.run(&["apply"]).refused("told to overlook");
    project.git(&["update-index", "--no-skip-worktree", "b.py"]);
    project.write(".git/info/exclude", "link\n").link("link", ".git");
    for path in ["../outside", ".git/hooks/pre-commit", "link/hooks/pre-commit"] {
        let mut report: Value = serde_json::from_str(&project.read(&project.beside("out/report.json"))).unwrap();
        report["fixes"][1]["bases"] = json!({});
        report["fixes"][1]["patch"] = json!(format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"));
        project.run(&["apply", &project.file("forged.json", report.to_string())]).refused("nothing was changed");
        assert!(!project.dir.join(path).exists());
    }
    assert_eq!(state(&project), before);
}

#[test]
fn each_fix_is_one_revertible_commit_and_no_hook_runs() {
    let (project, _) = project();
    project
        .write(".git/hooks/post-commit", "#!/bin/sh\ntouch hooked\n")
        .write("staged.txt", "x")
        .git(&["add", "staged.txt"]);
    std::fs::set_permissions(project.dir.join(".git/hooks/post-commit"), std::fs::Permissions::from_mode(0o755))
        .unwrap();
    let before = state(&project);
    project.run(&["apply", "--commit"]).expect(0);
    assert_eq!(project.git(&["log", "-2", "--format=%s", "--name-only"]), "Fix: No old\n\nb.py\nFix: No old\n\na.py\n");
    assert_eq!(state(&project).3, before.3);
    project.git(&["fsck", "--strict"]);
    project.git(&["switch", "--create", "other", "HEAD~2"]);
    project.run(&["undo"]).refused("switch to it first");
    project.git(&["switch", "change"]);
    project.run(&["undo"]).expect(0);
    assert_eq!(state(&project), before);

    project.git(&["rm", "--force", "staged.txt"]);
    project.run(&["apply", "--commit"]).expect(0);
    project.git(&["revert", "--no-edit", "HEAD~"]);
    assert_eq!((project.read("a.py"), project.read("b.py")), (before.0, "B = 'new'\n".into()));
}
