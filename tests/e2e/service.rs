//! `palisade serve`: its start, its jobs and its budgets, against a stand-in for the forge.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustix::process::Signal;

use crate::support::organisation::{Organisation, summary_state};
use crate::support::service::{self, Service};
use crate::support::*;

pub const NO_TESTS: &str = "[[serve.repositories]]\nname = '*'\nfix = false\n";

pub fn organisation() -> Organisation {
    Organisation::new(Project::new(&[("base.py", "ONE = 1\n")]))
}

pub fn instance(forge: &Organisation, model: &StandIn, settings: &str) -> Service {
    Service::new(&forge.project, &forge.url, &forge::token(), model, settings)
}

/// Opens a pull request with a commit of its own, and returns that commit.
pub fn open(forge: &Organisation, service: &Service, repository: &str, number: u64) -> String {
    let head = forge.commit("a.py", &format!("number = {number}\n"));
    service.deliver(&forge.push(repository, number, &head));
    head
}

fn report(forge: &Organisation, repository: &str, number: u64) -> Value {
    summary_state(&forge.posted(repository, number)[0]).unwrap()["report"].take()
}

#[test]
fn a_mistake_in_its_set_up_is_named_at_the_start() {
    let (forge, model) = (organisation(), StandIn::new(|_| done()));
    for variable in ["PALISADE_FORGE", "PALISADE_FORGE_URL", "PALISADE_FORGE_TOKEN", "PALISADE_WEBHOOK_SECRET"] {
        Ran::of(instance(&forge, &model, "").command.env_remove(variable)).refused(&format!("set {variable} "));
    }
    Ran::of(instance(&forge, &model, "").command.args(["--database", "mysql://127.0.0.1:1/x"])).refused("postgres://");
    for (settings, expected) in [
        ("[tests]\nnative = true", "would hold for forks too"),
        ("[serve.budget]\ndaily_usd = 5", "needs a price for test/model"),
        ("[serve]\nkeep_run = '1d'", "did you mean `keep_runs`"),
    ] {
        Ran::of(&mut instance(&forge, &model, settings).command).refused(expected);
    }
}

#[test]
fn it_starts_while_the_forge_is_down_and_a_repeated_delivery_does_nothing() {
    let (forge, model) = (organisation(), StandIn::new(|_| done()));
    forge.state().is_down = true;
    let mut service = instance(&forge, &model, NO_TESTS).start();
    let head = forge.commit("a.py", "x = 1\n");
    let event = forge.push("acme/shop", 1, &head);
    let deliver = |service: &Service| service::deliver(&service.address, "gitea", "once", &event).unwrap().0;
    assert_eq!([deliver(&service), deliver(&service)], [202, 200]);
    eventually("the job was postponed", || service.page("/api/jobs").contains("502").then_some(()));
    assert_eq!(service.end(Signal::TERM), Some(0));

    forge.state().is_down = false;
    let service = service.start();
    assert_eq!(deliver(&service), 200);
    let jobs = service.settled_jobs();
    assert_eq!([each(&jobs, "repository"), each(&jobs, "state")], [["acme/shop"], ["done"]]);
    assert_eq!(forge.summarised("acme/shop", 1), [head]);
    assert_has(service.page("/metrics"), "palisade_reviews_total{verdict=\"approve\"} 1");
}

#[test]
fn a_push_ends_the_review_that_it_outdates_and_a_job_holds_none_of_the_services_secrets() {
    let forge = organisation();
    let model = StandIn::new(|turn| if turn.text.contains("number = 1") { Answer::Hang } else { done() });
    let service = instance(&forge, &model, NO_TESTS).start();
    open(&forge, &service, "acme/shop", 1);
    eventually("the model was asked", || (model.requests() > 0).then_some(()));
    let job = children(service.pid())[0];
    let variables = std::fs::read_to_string(format!("/proc/{job}/environ")).unwrap();
    assert_has(&variables, &StandIn::key());
    for secret in ["hooks", "admin", "records"].map(service::secret).into_iter().chain([forge::token()]) {
        assert!(!variables.contains(&secret));
    }

    let head = forge.commit("a.py", "number = 2\n");
    service.deliver(&forge.push("acme/shop", 1, &head));
    assert_eq!(each(&service.settled_jobs(), "state"), ["done", "replaced"]);
    assert_eq!((forge.summarised("acme/shop", 1), status(job, "Pid")), (vec![head], None));
}

#[test]
fn a_github_app_gets_a_token_for_each_repository_alone() {
    let (forge, model) = (organisation(), StandIn::new(|_| done()));
    forge.state().is_app = true;
    let key = forge.project.beside("app.pem");
    Ran::of(forge.project.program("openssl").args(["genrsa", "-traditional", "-out", &key, "2048"])).expect(0);
    let mut service = instance(&forge, &model, NO_TESTS);
    service.forge = "github";
    service.command.env_remove("PALISADE_FORGE_TOKEN");
    service.command.envs([
        ("PALISADE_FORGE", "github"),
        ("PALISADE_GITHUB_APP_ID", "42"),
        ("PALISADE_GITHUB_APP_KEY_FILE", &key),
    ]);
    let service = service.start();
    let heads = [open(&forge, &service, "acme/one", 1), open(&forge, &service, "acme/two", 2)];
    assert_eq!(each(&service.settled_jobs(), "state"), ["done", "done"]);
    assert_eq!([forge.summarised("acme/one", 1), forge.summarised("acme/two", 2)].concat(), heads);

    let proof = forge.state().app_proofs[0].clone();
    let (signed, signature) = proof.rsplit_once('.').unwrap();
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.').unwrap().1).unwrap()).unwrap();
    assert!(claims["iss"] == "42" && claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap() <= 600);
    let signature = forge.project.file("signature", BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap());
    let verify =
        ["dgst", "-sha256", "-prverify", &key, "-signature", &signature, &forge.project.file("signed", signed)];
    Ran::of(forge.project.program("openssl").args(verify)).expect(0);
}

#[test]
fn mirrors_are_fetched_in_steps_share_nothing_and_are_evicted_and_reports_expire() {
    let noise: String = (0..5000).map(|line| format!("{}\n", service::secret(&line.to_string()))).collect();
    let (forge, model) = (Organisation::new(Project::new(&[("noise.txt", &noise)])), StandIn::new(|_| done()));
    let mut service = instance(&forge, &model, NO_TESTS).start();
    let head = open(&forge, &service, "acme/one", 1);
    service.settled_jobs();
    let requests = model.take().len();
    // The very same change, in another repository and from a fork, is served from no cache.
    service.deliver(&forge.push("acme/two", 2, &head));
    let from_a_fork = forge.push("acme/one", 3, &head);
    forge.state().pulls.get_mut(&("acme/one".into(), 3)).unwrap().is_fork = true;
    service.deliver(&from_a_fork);
    service.settled_jobs();
    assert_eq!(model.take().len(), 2 * requests);
    open(&forge, &service, "acme/one", 4);
    service.settled_jobs();
    assert_eq!(
        forge.state().fetched_bytes.iter().map(|bytes| *bytes > 50_000).collect::<Vec<_>>(),
        [true, true, false]
    );
    assert_has(service.page("/runs/1"), "number = 1");

    let folders = format!("{}/repositories", service.data);
    let mirrors =
        || std::fs::read_dir(&folders).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir()).count();
    for (settings, expected) in [("disk = '150kB'", 1), ("keep_runs = '0s'", 0)] {
        service.end(Signal::TERM);
        forge.project.file("service.toml", format!("{}[serve]\n{settings}\n{NO_TESTS}", model.provider("test")));
        service = service.start();
        eventually("mirrors were evicted", || (mirrors() == expected).then_some(()));
    }
    assert_eq!(service.ask("GET /runs/1").0, 404);
    service.end(Signal::TERM);
    let database = std::fs::read(format!("{}/palisade.sqlite", service.data)).unwrap();
    assert!(!String::from_utf8_lossy(&database).contains("number = 1"));
}

#[test]
fn budgets_and_a_providers_limit_hold_across_jobs() {
    let forge = organisation();
    let model = StandIn::new(|_| Answer::After(Duration::from_millis(150), Box::new(done())));
    let settings =
        format!("concurrency = 2\n{NO_TESTS}[[serve.repositories]]\nname = 'acme/poor'\nbudget.daily_tokens = 500\n");
    let mut service = instance(&forge, &model, &settings).start();
    for number in 1..=8 {
        open(&forge, &service, &format!("acme/rich-{}", number % 3), number);
    }
    open(&forge, &service, "acme/poor", 9);
    let jobs = service.settled_jobs();
    assert_eq!((model.most_in_flight(), &report(&forge, "acme/rich-1", 1)["verdict"]), (2, &json!("approve")));
    assert_eq!(report(&forge, "acme/poor", 9)["verdict"], "incomplete");
    assert_has(&find(&jobs, "state", "failed")["note"], "this repository's daily budget is used up");
    assert!(model.take().iter().all(|turn| !turn.text.contains("number = 9")));

    // What was spent outlives a restart.
    service.end(Signal::TERM);
    service = service.start();
    let metrics = service.page("/metrics");
    let spent = metrics.lines().find_map(|line| line.strip_prefix("palisade_spent_tokens{period=\"month\"} ")).unwrap();
    service.end(Signal::TERM);
    let spent: f64 = spent.parse().unwrap();
    forge.project.file(
        "service.toml",
        format!("{}[serve.budget]\nmonthly_tokens = {spent}\n{NO_TESTS}", model.provider("test")),
    );
    let service = service.start();
    open(&forge, &service, "acme/new", 10);
    service.settled_jobs();
    assert_has(&forge.posted("acme/new", 10)[0], "monthly budget is used up");
    assert!(spent > 0.0 && model.take().is_empty());
}

#[test]
fn a_review_that_fails_withdraws_the_approval_says_so_and_can_be_retried() {
    let (forge, is_refusing) = (organisation(), Arc::new(AtomicBool::new(false)));
    let refuses = is_refusing.clone();
    let model =
        StandIn::new(
            move |_| if refuses.load(Ordering::SeqCst) { Answer::error(401, "invalid_api_key", "No") } else { done() },
        );
    let service = instance(&forge, &model, &format!("{NO_TESTS}approve = true")).start();
    let approvals = || forge.stances("acme/shop", 1).len();
    open(&forge, &service, "acme/shop", 1);
    service.settled_jobs();
    assert_eq!(approvals(), 1);

    is_refusing.store(true, Ordering::SeqCst);
    let head = forge.commit("a.py", "x = 2\n");
    service.deliver(&forge.push("acme/shop", 1, &head));
    assert_eq!((&service.settled_jobs()[0]["state"], approvals()), (&json!("failed"), 0));
    assert_has(&forge.posted("acme/shop", 1)[1], &format!("could not review {}", &head[..12]));

    is_refusing.store(false, Ordering::SeqCst);
    assert_eq!([service.ask("POST /jobs/2/retry").0, service.ask("POST /jobs/2/retry").0], [303, 404]);
    assert_eq!(each(&service.settled_jobs(), "state"), ["done", "replaced", "done"]);
    assert_eq!((forge.summarised("acme/shop", 1), approvals()), (vec![head], 1));
    assert_has(&forge.posted("acme/shop", 1)[1], "An earlier review failed");
}

#[test]
fn a_review_that_takes_too_long_leaves_no_approval_and_says_so() {
    let forge = organisation();
    let model = StandIn::new(|turn| if turn.text.contains("slow = 1") { Answer::Hang } else { done() });
    let service = instance(&forge, &model, &format!("[serve]\njob_time = '15s'\n{NO_TESTS}approve = true")).start();
    open(&forge, &service, "acme/shop", 1);
    service.settled_jobs();
    assert_eq!(forge.stances("acme/shop", 1), ["APPROVED"]);
    model.take();
    service.deliver(&forge.push("acme/shop", 1, &forge.commit("a.py", "slow = 1\n")));
    eventually("the model was asked", || (model.requests() > 0).then_some(()));
    assert!(forge.stances("acme/shop", 1).is_empty());
    assert_has(&service.settled_jobs()[0]["note"], "serve.job_time");
    assert_has(&forge.posted("acme/shop", 1)[1], "could not review");
}

#[test]
fn a_review_and_its_override_hold_only_for_their_target_and_under_todays_settings() {
    let (forge, model) = (organisation(), StandIn::new(|_| done()));
    forge.project.git(&["branch", "release", "main"]);
    let mut service = instance(&forge, &model, &format!("{NO_TESTS}approve = true")).start();
    let pushed = forge.push("acme/shop", 1, &forge.commit("a.py", &format!("KEY = '{}'\n", token("leak"))));
    let stances_after = |service: &Service, event: &Value| {
        service.deliver(event);
        service.settled_jobs();
        forge.stances("acme/shop", 1)
    };
    let break_glass = || forge.say("acme/shop", 1, "maintainer", "break glass");
    assert_eq!(stances_after(&service, &pushed), ["REQUEST_CHANGES"]);
    assert_eq!(stances_after(&service, &break_glass()), ["APPROVED"]);
    assert!(stances_after(&service, &forge.change("acme/shop", 1, |pull| pull.target = Some("release"))).is_empty());
    assert_eq!(stances_after(&service, &pushed), ["REQUEST_CHANGES"]);

    service.end(Signal::TERM);
    forge.project.file("service.toml", format!("{}{NO_TESTS}", model.provider("test")));
    let service = service.start();
    assert!(stances_after(&service, &break_glass()).is_empty());

    // Once it is merged, a review would find an empty diff.
    forge.project.git(&["branch", "--force", "release", "refs/pull/1/head"]);
    forge.change("acme/shop", 1, |pull| pull.is_closed = true);
    stances_after(&service, &forge.say("acme/shop", 1, "maintainer", "/palisade review"));
    let posted = forge.posted("acme/shop", 1);
    assert_has(&posted[0], "Leaked GitHub token");
    assert_has(posted.last().unwrap(), "is closed");
}

#[test]
fn tests_find_the_operators_packages_and_only_a_repositorys_own_branches_run_natively() {
    python_runner();
    let test = "import sys, unittest, library, a\nclass Test(unittest.TestCase):\n    def test(self):\n        \
        assert a.value == library.VALUE, 'ran on ' + sys.platform\n";
    let project = Project::new(&[("a.py", "value = 1\n"), ("test_a.py", test)]);
    let packages = project.beside("checkouts/acme/shop/.venv");
    Ran::of(project.program("/usr/bin/python3").args(["-m", "venv", "--without-pip", &packages])).expect(0);
    let version = std::fs::read_dir(format!("{packages}/lib")).unwrap().next().unwrap().unwrap().path();
    project.write(version.join("site-packages/library.py"), "VALUE = 1\n");
    let (forge, model) = (Organisation::new(project), StandIn::new(|_| done()));
    let settings = "[serve]\ndependencies = 'checkouts'\n[[serve.repositories]]\nname = 'acme/shop'\nnative = true\n";
    let service = instance(&forge, &model, settings).start();
    let head = forge.commit("a.py", "value = 2\n");
    for (number, is_fork, platform) in [(1, false, "ran on linux"), (2, true, "ran on wasi")] {
        let event = forge.push("acme/shop", number, &head);
        forge.state().pulls.get_mut(&("acme/shop".into(), number)).unwrap().is_fork = is_fork;
        service.deliver(&event);
        service.settled_jobs();
        assert_has(service.page(&format!("/runs/{number}")), platform);
    }
}

#[test]
fn a_ci_job_sends_its_record_if_the_operator_wants_that() {
    use crate::support::forge::{Forge, Host, Kind};
    let (organisation, model) = (organisation(), crate::forges::model());
    let service = instance(&organisation, &model, "").start();
    let (project, forge) = (crate::forges::project(), Forge::new(Kind::GitHub));
    forge.push(&project);
    let run = |arguments: &[&str], token: &str| {
        let mut job = crate::forges::in_ci(&project, &forge, &model, arguments);
        Ran::of(
            job.env("PALISADE_RECORD_URL", format!("http://{}", service.address)).env("PALISADE_RECORD_TOKEN", token),
        )
    };
    let (out, token) = (project.beside("out"), service::secret("records"));
    assert_has(
        run(&["review", "--publish", "--out", &out], "wrong").expect(1).stderr,
        "not recorded: the service answered 401",
    );
    run(&["publish", &out], &token).expect(1);
    run(&["publish", &out], &token).expect(1);
    forge.say("maintainer", "break glass");
    forge.reply(forge.thread("Beside it"), "maintainer", "Won't fix");
    run(&["respond", "--publish"], &token).expect(0);
    let metrics = service.page("/metrics");
    for line in [
        "reviews_total{verdict=\"block\"} 1",
        "findings{outcome=\"overridden\"} 1",
        "findings{outcome=\"waved-off\"} 1",
    ] {
        assert_has(&metrics, line);
    }
    assert_has(service.page("/reviews"), "team/shop");
}
