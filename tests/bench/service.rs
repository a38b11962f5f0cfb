//! Measures `palisade serve`, with stand-ins for the forge and the model on the same cores.

#[path = "../e2e/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "it is the support of all end-to-end tests")]
mod support;

use std::time::{Duration, Instant};

use support::organisation::Organisation;
use support::postgres::Postgres;
use support::service::{Service, records};
use support::*;

const REPOSITORIES: u64 = 20;
const PAGES: [&str; 7] = ["/", "/?days=365", "/findings", "/reviews", "/queue", "/api/jobs", "/metrics"];

/// A forge, and commits of ten files and 300 lines that all differ, so that no cache serves a review.
fn forge_with(commits: u64) -> (Organisation, Vec<String>) {
    let forge = Organisation::new(Project::new(&[("base.py", "ONE = 1\n")]));
    let commit = |number| {
        forge.project.git(&["switch", "--detach", "main"]);
        for file in 0..10 {
            forge.project.write(format!("f{file}.py"), lines(&format!("value_{number}_{file}"), 30));
        }
        forge.project.commit().git(&["rev-parse", "HEAD"]).trim().to_owned()
    };
    let heads = (0..commits).map(commit).collect();
    (forge, heads)
}

fn start(forge: &Organisation, model: &StandIn, database: Option<&Postgres>) -> Service {
    let mut service = Service::new(&forge.project, &forge.url, &forge::token(), model, "");
    service.command.args(database.iter().flat_map(|database| ["--database", &database.url]));
    service.start()
}

fn event(forge: &Organisation, number: u64, head: &str) -> Value {
    forge.push(&format!("acme/shop-{}", number % REPOSITORIES), number, head)
}

fn millis_of(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

fn percentile(mut times: Vec<f64>, share: f64) -> f64 {
    times.sort_by(f64::total_cmp);
    times[((times.len() as f64 * share).ceil() as usize).saturating_sub(1)]
}

/// Opens 300 pull requests at ten a second. Their repositories have no tests.
fn throughput(name: &str, database: Option<&Postgres>) {
    let (forge, heads) = forge_with(300);
    let model =
        StandIn::new(|turn| if turn.step == 0 { call("read_file", json!({ "path": "f0.py" })) } else { done() });
    let (service, started, mut times) = (start(&forge, &model, database), Instant::now(), Vec::new());
    for (number, head) in (1..).zip(&heads) {
        let event = event(&forge, number, head);
        std::thread::sleep((Duration::from_millis(100) * number as u32).saturating_sub(started.elapsed()));
        times.push(millis_of(|| service.deliver(&event)));
    }
    let jobs = service.settled_jobs();
    let rate = heads.len() as f64 / started.elapsed().as_secs_f64();
    assert!(each(&jobs, "note").iter().all(|note| note == "approve"), "{jobs:#}");
    let (median, slow) = (percentile(times.clone(), 0.5), percentile(times, 0.99));
    let calls = model.requests() / heads.len();
    println!(
        "{name}: {rate:.1} reviews a second, of {calls} calls each; webhooks take {median:.1} ms, and {slow:.1} ms at the 99th percentile"
    );
}

/// The proportional and the resident set size of a process and all below it, in kB.
fn memory_of(pid: u32) -> [u64; 2] {
    let sizes = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let size = |field| sizes.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    let own = ["Pss:", "Rss:"].map(|field| size(field).unwrap_or(0));
    children(pid).into_iter().map(memory_of).fold(own, |sum, child| [sum[0] + child[0], sum[1] + child[1]])
}

fn waiting_reviews() {
    let ((forge, heads), model) = (forge_with(100), StandIn::new(|_| Answer::Hang));
    let service = start(&forge, &model, None);
    for (number, head) in (1..).zip(&heads) {
        service.deliver(&event(&forge, number, head));
    }
    let calls = eventually("no more calls came", || {
        let before = model.requests();
        std::thread::sleep(Duration::from_secs(3));
        (before >= heads.len() && model.requests() == before).then_some(before)
    });
    assert_eq!(children(service.pid()).len(), heads.len());
    let [proportional, resident] = memory_of(service.pid()).map(|kilobytes| kilobytes / 1000);
    println!(
        "100 reviews that wait on {calls} calls: {proportional} MB, or {resident} MB with shared pages counted for each process"
    );
}

fn dashboard(name: &str, database: fn() -> Option<Postgres>) {
    let ((forge, _), model) = (forge_with(0), StandIn::new(|_| done()));
    let [few, many] = [15_000, 150_000].map(|reviews| {
        let database = database();
        let service = start(&forge, &model, database.as_ref());
        match &database {
            Some(database) => {
                database.run(&records(reviews)).expect(0);
                database.run("VACUUM ANALYZE").expect(0);
            }
            None => service.fill(reviews),
        }
        PAGES.map(|path| percentile((0..9).map(|_| millis_of(|| drop(service.page(path)))).collect(), 0.5))
    });
    for ((path, few), many) in PAGES.iter().zip(few).zip(many) {
        println!(
            "{name} {path}: {many:.0} ms with 150,000 reviews, {:.1} times as long as with a tenth of them",
            many / few
        );
    }
}

fn main() {
    throughput("SQLite", None);
    throughput("PostgreSQL", Some(&Postgres::new()));
    waiting_reviews();
    dashboard("SQLite", || None);
    dashboard("PostgreSQL", || Some(Postgres::new()));
}
