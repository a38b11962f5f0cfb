//! Runs native code inside a real worker, as a guest that had escaped wasmtime would.
//!
//! This program is its own worker, as `palisade` is, with one more host function: the escape.

#[cfg(target_os = "linux")]
#[path = "e2e/support/kernel.rs"]
mod kernel;

use std::convert::Infallible;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use bytes::Bytes;
use palisade_environment::{Environment, Folders};
use palisade_policy::{Policy, SecondWall};
use palisade_sandbox::worker::{self, Extensions};
use palisade_sandbox::{Entry, HostCalls, Outcome, Run, Sandbox, Wall};

const KEY: &str = "PLANTED_KEY";
const MODES: &[&str] = if cfg!(target_os = "linux") { &["whole-wall", "landlock-alone"] } else { &["whole-wall"] };
const GUEST: &str = r#"(component
    (import "escape" (func $escape))
    (core func $lowered (canon lower (func $escape)))
    (core module $m (import "" "escape" (func $escape)) (func (export "run") (result i32) call $escape i32.const 0))
    (core instance $i (instantiate $m (with "" (instance (export "escape" (func $lowered))))))
    (func (export "run") (result u8) (canon lift (core func $i "run"))))"#;

/// What the supervisor has set up for the escaped code to try to reach.
#[derive(serde::Serialize, serde::Deserialize)]
struct Targets {
    dir: PathBuf,
    port: u16,
    supervisor: u32,
}

/// The attempts that succeed.
fn attempts(Targets { dir, port, supervisor }: &Targets) -> Vec<&'static str> {
    let pid = rustix::process::Pid::from_raw(*supervisor as i32).unwrap();
    let attempts = [
        ("read the key", fs::read(dir.join("key")).is_ok()),
        ("read .git/config", fs::read(dir.join(".git/config")).is_ok()),
        ("list the folder", fs::read_dir(dir).is_ok()),
        ("write a file", fs::write(dir.join("written"), "x").is_ok()),
        ("read its own environment", env::var_os(KEY).is_some()),
        ("read the supervisor's environment", fs::read(format!("/proc/{supervisor}/environ")).is_ok()),
        ("connect by TCP", TcpStream::connect(("127.0.0.1", *port)).is_ok()),
        ("start a program", Command::new("/bin/sh").args(["-c", ""]).status().is_ok()),
        ("learn that the key exists", dir.join("key").exists()),
        (
            "send by UDP",
            UdpSocket::bind("127.0.0.1:0").and_then(|socket| socket.send_to(b"x", ("127.0.0.1", *port))).is_ok(),
        ),
        ("connect to a Unix socket", UnixStream::connect(dir.join("socket")).is_ok()),
        ("signal the supervisor", rustix::process::test_kill_process(pid).is_ok()),
    ];
    attempts.into_iter().filter(|(_, succeeded)| *succeeded).map(|(name, _)| name).collect()
}

/// Tells the escaped code what to try, and records what it says succeeded.
struct Host {
    targets: Targets,
    succeeded: Option<Vec<String>>,
}

impl HostCalls for Host {
    type Error = Infallible;

    async fn call(&mut self, function: &str, arguments: &[u8]) -> Result<Bytes, Infallible> {
        if function == "succeeded" {
            self.succeeded = serde_json::from_slice(arguments).ok();
        }
        Ok(serde_json::to_vec(&self.targets).unwrap().into())
    }
}

const EXTENSIONS: Extensions = Extensions {
    built_in: &[],
    parsers: &[("outline", palisade_verify::serve_parser)],
    link: |linker| {
        linker.root().func_wrap_async("escape", |mut store, (): ()| {
            Box::new(async move {
                let targets = store.data_mut().call_host("targets", Bytes::new()).await?;
                let succeeded = attempts(&serde_json::from_slice(&targets)?);
                store.data_mut().call_host("succeeded", serde_json::to_vec(&succeeded)?.into()).await?;
                Ok(())
            })
        })
    },
};

#[tokio::main]
async fn supervise(has_seccomp: bool) {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join(".git")).unwrap();
    for file in ["key", ".git/config"] {
        fs::write(dir.path().join(file), "planted").unwrap();
    }
    let (tcp, _unix) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(dir.path().join("socket")).unwrap());
    let port = tcp.local_addr().unwrap().port();
    let _udp = UdpSocket::bind(("127.0.0.1", port)).unwrap();
    let targets = Targets { dir: dir.path().into(), port, supervisor: std::process::id() };
    let all = attempts(&targets);
    // Only Linux has `/proc`.
    let possible = if cfg!(target_os = "linux") { 12 } else { 11 };
    assert_eq!(all.len(), possible, "without the wall, every attempt must succeed: {all:?}");

    let home = PathBuf::from(env::var_os("HOME").unwrap());
    let folders = Folders { cache: Some(home.join("cache")), state: Some(home.join("state")), ..Folders::default() };
    let sandbox = Sandbox::new(SecondWall::Optional, &Environment::new(env::vars_os(), folders));
    let program = sandbox.compile(wat::parse_str(GUEST).unwrap().into(), Duration::from_secs(60)).await.unwrap();
    let limits = Policy::load("strict", Path::new("")).unwrap().code().limits;
    let run = Run::new(program, Entry::Function("run".into()), limits);
    let mut host = Host { targets, succeeded: None };
    assert_eq!(sandbox.run_alone(run, &mut host).await.unwrap().outcome, Outcome::Exited(0));
    assert_eq!(sandbox.wall() == Some(Wall::Up), has_seccomp);
    // Landlock alone stops the first eight.
    let forbidden = if has_seccomp { &all[..] } else { &all[..8] };
    let succeeded = host.succeeded.unwrap();
    assert!(
        forbidden.iter().all(|attempt| !succeeded.contains(&attempt.to_string())),
        "escaped code could {succeeded:?}"
    );
}

fn main() {
    match env::args().nth(1).as_deref() {
        Some(worker::ARGUMENT) => worker::main(&EXTENSIONS),
        Some(mode @ ("whole-wall" | "landlock-alone")) => supervise(mode == "whole-wall"),
        _ => run_each_mode(),
    }
}

/// Runs this program as a supervisor, with and without seccomp. Root repeats that as an ordinary user.
fn run_each_mode() {
    // Run a copy, because another user may not be able to reach the build directory.
    let dir = tempfile::tempdir().unwrap();
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o777)).unwrap();
    let program = dir.path().join("escape");
    fs::copy(env::current_exe().unwrap(), &program).unwrap();
    let me = rustix::process::geteuid().as_raw();
    for user in if me == 0 { vec![0, 65534] } else { vec![me] } {
        for &mode in MODES {
            let mut command = Command::new(&program);
            command.arg(mode).env_clear().env(KEY, "planted").env("HOME", dir.path().join(user.to_string())).uid(user);
            #[cfg(target_os = "linux")]
            if mode == "landlock-alone" {
                kernel::without(&mut command, libc::SYS_seccomp);
            }
            assert!(command.status().unwrap().success(), "{mode}, as user {user}");
            println!("test escape: {mode}, as user {user} ... ok");
        }
    }
}
