//! One instance of `palisade serve`, as a forge and an operator meet it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use ring::hmac;
use rustix::process::{Pid, Signal, kill_process};

use super::servers::free_address;
use super::{Project, Ran, StandIn, Value, eventually, root};

/// A made-up credential for `purpose`.
pub fn secret(purpose: &str) -> String {
    blake3::hash(purpose.as_bytes()).to_hex()[..32].to_owned()
}

pub fn signature(body: &[u8]) -> String {
    let digest = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret("hooks").as_bytes()), body);
    digest.as_ref().iter().fold("sha256=".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

/// Sends one request on a connection of its own, and returns the status and the body.
pub fn request(address: &str, line: &str, headers: &[(&str, &str)], body: &[u8]) -> std::io::Result<(u16, String)> {
    let mut head = format!("{line} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n");
    if !headers.iter().any(|(name, _)| *name == "content-length") {
        head += &format!("content-length: {}\r\n", body.len());
    }
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    let (mut stream, mut response) = (TcpStream::connect(address)?, String::new());
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.write_all(&[head.as_bytes(), b"\r\n", body].concat())?;
    stream.read_to_string(&mut response)?;
    let (head, body) = response.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.to_owned()))
}

/// Delivers the event of a pull request under the id `delivery`.
pub fn deliver(address: &str, forge: &str, delivery: &str, event: &Value) -> std::io::Result<(u16, String)> {
    let body = event.to_string();
    let signature = signature(body.as_bytes());
    let headers =
        [("x-github-event", "pull_request"), ("x-github-delivery", delivery), ("x-hub-signature-256", &signature)];
    request(address, &format!("POST /hooks/{forge}"), &headers, body.as_bytes())
}

pub struct Service {
    pub address: String,
    pub data: String,
    /// What starts it. A test may add to it before [`Self::start`].
    pub command: Command,
    pub forge: &'static str,
    log: String,
    process: Option<Child>,
}

impl Service {
    /// An instance for the Gitea at `api`, with `model` for every class. `settings` go on from the provider's table.
    pub fn new(project: &Project, api: &str, token: &str, model: &StandIn, settings: &str) -> Self {
        let address = free_address();
        let [data, log] = ["data", "log"].map(|name| project.beside(&format!("{name}-{address}").replace(':', "-")));
        let config = project.file("service.toml", format!("{}{settings}", model.provider("test")));
        let mut command = project.command(&[
            "serve",
            "--listen",
            &address,
            "--data",
            &data,
            "--config",
            &config,
            "--model",
            "test/model",
        ]);
        command.current_dir(project.beside("")).env(StandIn::KEY_VARIABLE, StandIn::key());
        command.envs([("PALISADE_FORGE", "gitea"), ("PALISADE_FORGE_URL", api), ("PALISADE_FORGE_TOKEN", token)]);
        command.env("PALISADE_WEBHOOK_SECRET", secret("hooks")).env("PALISADE_ADMIN_TOKEN", secret("admin"));
        command.env("PALISADE_RECORD_TOKEN", secret("records"));
        Self { address, data, command, forge: "gitea", log, process: None }
    }

    /// Starts it, and does not wait for it.
    pub fn spawn(&mut self) {
        let log = std::fs::File::options().append(true).create(true).open(&self.log).unwrap();
        self.process = Some(self.command.stderr(log).spawn().unwrap());
    }

    pub fn start(mut self) -> Self {
        self.spawn();
        eventually("the service was healthy", || {
            assert!(self.is_running(), "it ended");
            request(&self.address, "GET /healthz", &[], b"").ok().filter(|(status, _)| *status == 200)
        });
        self
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| process.try_wait().unwrap().is_none())
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().unwrap()), signal).unwrap();
    }

    /// Ends it with `signal`, and returns its exit code.
    pub fn end(&mut self, signal: Signal) -> Option<i32> {
        let mut process = self.process.take()?;
        if process.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&process), signal).unwrap();
        }
        process.wait().unwrap().code()
    }

    #[track_caller]
    pub fn deliver(&self, event: &Value) {
        let (status, text) = deliver(&self.address, self.forge, &fastrand::u64(..).to_string(), event).unwrap();
        assert_eq!(status, 202, "{text}");
    }

    /// A request with the admin token.
    pub fn ask(&self, line: &str) -> (u16, String) {
        request(&self.address, line, &[("authorization", &format!("Bearer {}", secret("admin")))], b"").unwrap()
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let (status, text) = self.ask(&format!("GET {path}"));
        assert_eq!(status, 200, "{text}");
        text
    }

    /// Its jobs, newest first, once none is unfinished.
    #[track_caller]
    pub fn settled_jobs(&self) -> Value {
        eventually("all jobs had ended", || {
            std::thread::sleep(Duration::from_millis(100));
            let jobs = serde_json::from_str::<Value>(&self.ask("GET /api/jobs").1).ok()?["jobs"].take();
            let has_ended = |state: &String| ["done", "failed", "replaced"].contains(&state.as_str());
            super::each(&jobs, "state").iter().all(has_ended).then_some(jobs)
        })
    }

    /// Adds this many made-up reviews to its SQLite database, spread over 30 days, with their findings and jobs.
    pub fn fill(&self, reviews: usize) {
        let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.argv[2])";
        let database = format!("{}/palisade.sqlite", self.data);
        Ran::of(Command::new("python3").args(["-c", script, &database, &records(reviews)])).expect(0);
    }
}

/// The SQL that adds this many made-up reviews to either database.
pub fn records(reviews: usize) -> String {
    let today = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400;
    let statements = std::fs::read_to_string(root().join("tests/e2e/support/records.sql")).unwrap();
    statements.replace(":reviews", &reviews.to_string()).replace(":today", &today.to_string())
}

impl Drop for Service {
    fn drop(&mut self) {
        self.end(Signal::KILL);
        if std::thread::panicking() {
            eprintln!("the log of {}:\n{}", self.address, std::fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
