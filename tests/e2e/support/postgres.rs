//! A real PostgreSQL on loopback.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::servers::free_address;
use super::{Ran, children, eventually};

const NOBODY: u32 = 65534;

pub struct Postgres {
    pub url: String,
    port: String,
    home: TempDir,
    server: Option<Child>,
}

impl Postgres {
    pub fn new() -> Self {
        let (address, home) = (free_address(), TempDir::new().unwrap());
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(home.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = address.split_once(':').unwrap().1.to_owned();
        let mut postgres = Self { url: format!("postgres://palisade@{address}/postgres"), port, home, server: None };
        Ran::of(postgres.program("initdb").args([
            "--username=palisade",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-sync",
            "data",
        ]))
        .expect(0);
        postgres.start();
        postgres
    }

    /// One of Debian's programs, which will not run as root.
    fn program(&self, name: &str) -> Command {
        let versions =
            std::fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is missing; run the tests with `make test`");
        let program: PathBuf =
            versions.map(|version| version.unwrap().path().join("bin").join(name)).find(|path| path.exists()).unwrap();
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.home.path());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn start(&mut self) {
        eventually("PostgreSQL took connections", || {
            // It refuses to start while a process of the one that was killed is still there.
            if self.server.as_mut().is_none_or(|server| server.try_wait().unwrap().is_some()) {
                let mut server = self.program("postgres");
                server.args(["-D", "data", "-h", "127.0.0.1", "-p", &self.port, "-k", ""]);
                self.server = Some(server.stderr(Stdio::null()).spawn().unwrap());
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
            (self.run("SELECT 1").code == Some(0)).then_some(())
        });
    }

    pub fn run(&self, statements: &str) -> Ran {
        Ran::of(self.program("psql").args(["--no-psqlrc", "--tuples-only", "--command", statements, &self.url]))
    }

    /// Kills every process of it, as a power cut would.
    pub fn kill(&mut self) {
        let Some(mut server) = self.server.take() else { return };
        let _ = kill_process(Pid::from_child(&server), Signal::STOP);
        for child in children(server.id()) {
            let _ = kill_process(Pid::from_raw(child as i32).unwrap(), Signal::KILL);
        }
        server.kill().and_then(|()| server.wait()).unwrap();
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            // On this signal it also frees its shared memory.
            let _ = kill_process(Pid::from_child(server), Signal::QUIT);
            let _ = server.wait();
        }
    }
}
