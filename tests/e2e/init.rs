//! `palisade init`, and the shipped action and component.

use crate::support::*;

#[test]
fn generated_pipelines_are_valid_and_overwrite_nothing() {
    let project = Project::new(&[(".palisade/config.toml", "# mine\n")]);
    for ci in ["github", "gitlab", "bitbucket", "gitea"] {
        let tasks = if ci.starts_with("gith") || ci == "gitea" {
            &["--tasks"][..]
        } else {
            &["--archive", "https://example.invalid/a.tar.gz"]
        };
        assert_has(
            project.run(&[&["init", "--ci", ci], tasks].concat()).expect(0).stdout,
            "kept  .palisade/config.toml",
        );
    }
    assert_eq!(project.read(".palisade/config.toml"), "# mine\n");
    let workflows = project.git(&["ls-files", "--others", ".github", ".gitea"]);
    let workflows: Vec<&str> = workflows.lines().collect();
    assert_eq!(workflows.len(), 5);
    Ran::of(
        project
            .program(tool("conda/bin/actionlint"))
            .args(&workflows)
            .arg(root().join(".github/workflows/release.yml")),
    )
    .expect(0);

    let component = std::fs::read_to_string(root().join("templates/review.yml")).unwrap();
    let component = project.file("component.yml", component.split_once("\n---\n").unwrap().1);
    let action = root().join("action.yml").display().to_string();
    for (schema, files) in [
        ("github-workflows", workflows),
        ("github-actions", vec![&action]),
        ("gitlab-ci", vec![".gitlab-ci.yml", ".gitlab/palisade.yml", &component]),
        ("bitbucket-pipelines", vec!["bitbucket-pipelines.yml"]),
    ] {
        Ran::of(project.program(tool("venv/bin/check-jsonschema")).args(["--builtin-schema", schema]).args(files))
            .expect(0);
    }

    let project = Project::new(&[]);
    project.run(&["init", "--ci", "github"]).expect(0);
    project.commit().run(&["policy", "show", "--base", "HEAD"]).expect(0);
}

#[test]
fn an_editors_settings_are_kept() {
    let project =
        Project::new(&[("opencode.jsonc", "\u{feff}{\r\n  // mine\r\n  \"mcp\": { \"other\": {} },\r\n}\r\n")]);
    (0..2).for_each(|_| _ = project.run(&["init", "--editor", "opencode"]).expect(0));
    let settings = project.read("opencode.jsonc");
    assert!(
        settings.starts_with("\u{feff}{\r\n  // mine\r\n")
            && settings.contains("\"other\"")
            && settings.matches("\"local\"").count() == 1,
        "{settings}"
    );
    assert_has(project.read(".opencode/commands/fullreview.md"), "$ARGUMENTS");

    project.run(&["init", "--editor", "claude"]).expect(0);
    assert_eq!(
        serde_json::from_str::<Value>(&project.read(".mcp.json")).unwrap(),
        json!({ "mcpServers": { "palisade": { "command": "palisade", "args": ["mcp"] } } })
    );
    project.write(".mcp.json", "{ broken").run(&["init", "--editor", "claude"]).refused("nothing was changed");
    assert_eq!(project.read(".mcp.json"), "{ broken");
}
