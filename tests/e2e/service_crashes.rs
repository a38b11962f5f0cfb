//! `palisade serve` loses nothing and posts nothing twice, whatever is killed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::service::{NO_TESTS, instance, open, organisation};
use crate::support::postgres::Postgres;
use crate::support::service::{Service, deliver};
use crate::support::*;

const DELIVERIES: usize = 500;
const PULLS: u64 = 40;

/// Makes the deliveries, of which about a third repeat an earlier one, and kills something after every 30 or so.
fn survives(instances: usize, mut database: Option<Postgres>) {
    let seed = std::env::var("PALISADE_TEST_SEED").map_or(18, |seed| seed.parse().unwrap());
    let (mut random, forge) = (fastrand::Rng::with_seed(seed), organisation());
    let model = StandIn::new(|_| Answer::After(Duration::from_millis(50), Box::new(done())));
    let commits: Vec<String> = (0..25).map(|number| forge.commit("a.py", &format!("x = {number}\n"))).collect();
    let mut services: Vec<Service> = Vec::new();
    for _ in 0..instances {
        let mut service = instance(&forge, &model, &format!("[serve]\njobs = 6\n{NO_TESTS}"));
        service.command.args(database.iter().flat_map(|database| ["--database", &database.url]));
        services.push(service.start());
    }

    let (mut sent, mut last_heads, mut kills) = (Vec::new(), BTreeMap::new(), [0, 0]);
    for _ in 0..DELIVERIES {
        let index = if sent.len() > 5 && random.u8(..3) == 0 {
            random.usize(..sent.len())
        } else {
            let (number, head) = (random.u64(1..=PULLS), random.choice(&commits).unwrap());
            let repository = format!("acme/shop-{}", number % 4);
            sent.push(forge.push(&repository, number, head));
            last_heads.insert((repository, number), head.clone());
            sent.len() - 1
        };
        // As a forge's operator would, this delivers again until the delivery is acknowledged.
        eventually("a delivery was acknowledged", || {
            let service = &mut services[random.usize(..instances)];
            if !service.is_running() {
                service.spawn();
            }
            deliver(&service.address, "gitea", &index.to_string(), &sent[index])
                .ok()
                .filter(|(status, _)| *status < 300)
        });
        std::thread::sleep(Duration::from_millis(random.u64(..60)));
        match (random.u8(..60), &mut database) {
            (0, Some(database)) => {
                database.kill();
                database.start();
                kills[1] += 1;
            }
            (0 | 1, _) => {
                services[random.usize(..instances)].end(Signal::KILL);
                kills[0] += 1;
            }
            _ => {}
        }
    }
    assert!(kills[0] > 2 && (database.is_none() || kills[1] > 2), "{kills:?}");

    services[0].end(Signal::KILL);
    let jobs = services.remove(0).start().settled_jobs();
    assert!(!each(&jobs, "state").contains(&"failed".into()), "{jobs:#}");
    assert!(each(&jobs, "attempts").iter().any(|attempts| attempts == "2"), "no job was ever interrupted");
    for ((repository, number), head) in last_heads {
        assert_eq!(forge.summarised(&repository, number), [head], "{repository}#{number}");
        assert_eq!(forge.posted(&repository, number).len(), 1);
    }
}

#[test]
fn two_instances_on_postgresql_leave_one_summary_for_each_last_head() {
    survives(2, Some(Postgres::new()));
}

#[test]
fn one_instance_on_sqlite_leaves_one_summary_for_each_last_head() {
    survives(1, None);
}

#[test]
fn an_instance_that_freezes_loses_its_job_and_posts_nothing_when_it_wakes() {
    let (forge, database) = (organisation(), Postgres::new());
    let model = StandIn::new(|_| Answer::After(Duration::from_secs(2), Box::new(done())));
    let start = || {
        let settings = format!("requests_per_minute = 30\n[serve.budget]\ndaily_tokens = 9000000\n{NO_TESTS}");
        let mut service = instance(&forge, &model, &settings);
        service.command.env("PALISADE_DATABASE_URL", &database.url);
        service.start()
    };
    let frozen = start();
    let head = open(&forge, &frozen, "acme/shop", 1);
    eventually("the model was asked", || (model.requests() > 0).then_some(()));
    frozen.signal(Signal::STOP);
    let other = start();
    assert_eq!(each(&other.settled_jobs(), "attempts"), ["2"]);
    frozen.signal(Signal::CONT);
    eventually("it had ended its job", || children(frozen.pid()).is_empty().then_some(()));
    assert_eq!(forge.summarised("acme/shop", 1), [head]);

    // Both instances share one rate, so six reviews cannot have asked sooner than this.
    let started = Instant::now();
    for number in 2..8 {
        open(&forge, [&frozen, &other][number as usize % 2], "acme/shop", number);
    }
    other.settled_jobs();
    assert!(started.elapsed() > Duration::from_secs(10));
    database.run(&service::records(300)).expect(0);
    for (path, part) in [
        ("/", "9,000,000"),
        ("/findings", "noisy"),
        ("/reviews?repository=acme/shop", "approve"),
        ("/queue", "Failures"),
        ("/runs/1", "a.py"),
        ("/metrics", "palisade_findings"),
    ] {
        assert_has(other.page(path), part);
    }
}
