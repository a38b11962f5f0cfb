//! `palisade serve` for an organisation on a real Gitea, with one webhook and no file in any repository.

use crate::support::gitea::Gitea;
use crate::support::organisation::summary_state;
use crate::support::service::{Service, secret};
use crate::support::*;

const MEAN: &str = "def mean(values):\n    return sum(values) / len(values)\n";

/// The organisation acme, whose repositories `names` have the project's main, and its service.
fn served(project: &Project, names: &[&str], model: &StandIn) -> (Gitea, Service) {
    let gitea = Gitea::start(project);
    let service = Service::new(project, &format!("{}/api/v1", gitea.url), &gitea.token, model, "").start();
    gitea.call("team", "POST", "/orgs", json!({ "username": "acme" }));
    let owners = gitea.list("/orgs/acme/teams")[0]["id"].clone();
    for user in ["palisade", "author", "maintainer"] {
        gitea.call("team", "PUT", &format!("/teams/{owners}/members/{user}"), Value::Null);
    }
    let config = json!({ "url": format!("http://{}/hooks/gitea", service.address), "content_type": "json", "secret": secret("hooks") });
    let hook =
        json!({ "type": "gitea", "active": true, "events": ["pull_request", "issue_comment"], "config": config });
    gitea.call("team", "POST", "/orgs/acme/hooks", hook);
    for name in names {
        gitea.call("team", "POST", "/orgs/acme/repos", json!({ "name": name, "default_branch": "main" }));
        push(project, &gitea, "author", &format!("acme/{name}"), "main");
    }
    (gitea, service)
}

fn push(project: &Project, gitea: &Gitea, user: &str, repository: &str, branch: &str) {
    project.git(&["push", &gitea.remote().replace("author", user).replace("team/shop", repository), branch]);
    let branches = || gitea.call("team", "GET", &format!("/repos/{repository}/branches"), Value::Null);
    eventually("Gitea had the branch", || {
        branches().as_array()?.iter().any(|known| known["name"] == branch).then_some(())
    });
}

/// Waits for a comment of Palisade's that holds `part`.
#[track_caller]
fn comment_with(gitea: &Gitea, repository: &str, number: u64, part: &str) -> String {
    eventually(&format!("Palisade wrote {part:?}"), || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        let comments = gitea.list(&format!("/repos/{repository}/issues/{number}/comments"));
        let own = comments.iter().filter(|comment| comment["user"]["login"] == "palisade");
        own.map(|comment| comment["body"].as_str().unwrap().to_owned()).find(|body| body.contains(part))
    })
}

#[test]
fn two_repositories_and_a_fork_are_reviewed_and_a_question_is_answered() {
    python_runner();
    let test = "from calc import mean\n\ndef test_mean():\n    assert mean([2, 4]) == 3\n";
    let project = Project::new(&[("calc.py", MEAN), ("test_calc.py", test)]);
    let model = StandIn::new(|turn| match (turn.agent().as_str(), turn.step) {
        ("answerer", _) => call("answer", json!({ "text": "It adds a constant." })),
        ("fixer", 0) => finish(vec![("edit_file", json!({ "path": "calc.py", "old_text": " + 1", "new_text": "" }))]),
        _ => done(),
    });
    let (gitea, service) = served(&project, &["shop", "ledger"], &model);
    let open = |user: &str, repository: &str, head: &str| {
        gitea.call(
            user,
            "POST",
            &format!("/repos/{repository}/pulls"),
            json!({ "head": head, "base": "main", "title": "A change" }),
        );
    };
    project.write("rates.py", "RATE = 1\n").commit();
    for repository in ["acme/shop", "acme/ledger"] {
        push(&project, &gitea, "author", repository, "change");
        open("author", repository, "change");
        comment_with(&gitea, repository, 1, "## Palisade: approve");
    }

    gitea.call("stranger", "POST", "/repos/acme/shop/forks", json!({}));
    project.git(&["switch", "--create", "wrong", "main"]);
    project.replace("calc.py", "len(values)", "len(values) + 1").commit();
    push(&project, &gitea, "stranger", "stranger/shop", "wrong");
    open("stranger", "acme/shop", "stranger:wrong");
    let state = summary_state(&comment_with(&gitea, "acme/shop", 2, "## Palisade: block")).unwrap();
    assert_eq!([&state["fixes"][0]["status"], &state["fixes"][0]["backend"]], ["verified", "wasi"], "{state:#}");

    gitea.call(
        "maintainer",
        "POST",
        "/repos/acme/ledger/issues/1/comments",
        json!({ "body": "@palisade what does this do?" }),
    );
    comment_with(&gitea, "acme/ledger", 1, "It adds a constant.");

    project.replace("calc.py", " + 1", " + 0").commit();
    push(&project, &gitea, "stranger", "stranger/shop", "wrong");
    comment_with(&gitea, "acme/shop", 2, "## Palisade: approve");
    let jobs = service.settled_jobs();
    assert!(!each(&jobs, "state").contains(&"failed".into()), "{jobs:#}");
    assert_has(service.page("/metrics"), "palisade_findings{outcome=\"fixed\"} 1");
}

#[test]
fn an_issue_becomes_a_pull_request_through_comments_alone() {
    let (project, model) = (crate::tasks::project(), StandIn::new(crate::tasks::script));
    let (gitea, service) = served(&project, &["shop"], &model);
    let say = |user: &str, text: &str| {
        gitea.call(user, "POST", "/repos/acme/shop/issues/1/comments", json!({ "body": text }))
    };
    gitea.call(
        "stranger",
        "POST",
        "/repos/acme/shop/issues",
        json!({ "title": "Add arithmetic", "body": "Double and halve." }),
    );
    say("stranger", "/palisade start");
    eventually("the comment had a job", || service.page("/api/jobs").contains("task").then_some(()));
    assert_eq!((&service.settled_jobs()[0]["state"], model.requests()), (&json!("done"), 0));

    say("maintainer", "/palisade start");
    for document in ["CLARIFY.md", "PLANS.md", "RESULT.md"] {
        let question = comment_with(&gitea, "acme/shop", 1, &format!("{document} awaits approval"));
        say("maintainer", question.split('`').find(|part| part.starts_with("/palisade approve")).unwrap());
    }
    eventually("the pull request was opened", || gitea.list("/repos/acme/shop/pulls").pop());
    comment_with(&gitea, "acme/shop", 2, "## Palisade: ");
}
