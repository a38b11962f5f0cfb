//! Watches the tests in a jail until they end or pass a limit, and then ends every one of their processes.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use bytes::Bytes;
use palisade_report::Denial;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::mediator::Mediator;
use super::usage::{Folders, Processes};
use crate::protocol::{Finished, Jail, Jailed, Outcome};

/// How often memory and processes are counted.
const INTERVAL: Duration = Duration::from_millis(100);
/// The most that is kept of standard output, and again of standard error.
const MAX_OUTPUT: u64 = 16 << 20;

/// Kills every process of the tests when it is dropped, so also if the keeper panics.
struct Tests {
    jail: Jail,
    leader: Pid,
}

impl Drop for Tests {
    fn drop(&mut self) {
        if self.jail == Jail::Namespaces && process::getpid().is_init() {
            // SAFETY: the call takes no pointer. The keeper is the first process of its namespace, so
            // it reaches only the others there.
            unsafe { libc::kill(-1, libc::SIGKILL) };
        } else {
            let _ = process::kill_process_group(self.leader, Signal::KILL);
        }
    }
}

/// Keeps `child` and all that it starts within the limits of `jailed`.
pub(super) fn keep(
    mut child: Child,
    questions: Option<OwnedFd>,
    mut supervisor: UnixStream,
    folders: &Folders,
    jail: Jail,
    jailed: &Jailed,
) -> Finished {
    let leader = Pid::from_child(&child);
    let tests = Tests { jail, leader };
    if let Some(questions) = questions {
        let mediator = Mediator { group: leader, writable: folders.paths.clone() };
        thread::spawn(move || mediator.serve(&questions));
    }
    let outputs = [collect(child.stdout.take()), collect(child.stderr.take())];
    let (sender, endings) = mpsc::channel();
    let for_reaper = sender.clone();
    let reaper = thread::spawn(move || reap(leader, &for_reaper));
    thread::spawn(move || {
        // The supervisor sends nothing more, so this returns when it has gone or has given the run up.
        let _ = supervisor.read(&mut [0]);
        sender.send(Outcome::Failed("the run was given up".into()))
    });

    let (outcome, denial) = watch(&endings, folders, jail, jailed, leader);
    drop(tests);
    let _ = reaper.join();

    let [(stdout, lost_output), (stderr, lost_errors)] = outputs.map(|output| output.join().unwrap_or_default());
    let mut denials = Vec::from_iter(denial);
    if lost_output || lost_errors {
        denials.push(Denial::new("output", format!("printing more than {} MiB", MAX_OUTPUT >> 20)));
    }
    Finished { returned: matches!(outcome, Outcome::Exited(_)), stdout, stderr, denials, ..outcome.into() }
}

/// Reads a stream to its end. The result is its start, and whether there was more.
fn collect(stream: Option<impl Read + Send + 'static>) -> JoinHandle<(Bytes, bool)> {
    thread::spawn(move || {
        let Some(mut stream) = stream else { return Default::default() };
        let mut kept = Vec::new();
        let _ = stream.by_ref().take(MAX_OUTPUT).read_to_end(&mut kept);
        let dropped = io::copy(&mut stream, &mut io::sink()).unwrap_or(0);
        (kept.into(), dropped > 0)
    })
}

/// Waits for every process that falls to the keeper, until none is left. It reports how `leader` ended.
fn reap(leader: Pid, endings: &Sender<Outcome>) {
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                let killed = || Outcome::Trapped(format!("signal {}", status.terminating_signal().unwrap_or(0)));
                let _ = endings.send(status.exit_status().map_or_else(killed, Outcome::Exited));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return,
        }
    }
}

/// Waits until the run ends or passes a limit.
fn watch(
    endings: &Receiver<Outcome>,
    folders: &Folders,
    jail: Jail,
    jailed: &Jailed,
    leader: Pid,
) -> (Outcome, Option<Denial>) {
    let Jailed { limits, time, journal, .. } = jailed;
    let started = Instant::now();
    let (mut journal_size, mut last_progress, mut next_look_at_disk) = (0, started, started);
    loop {
        if let Ok(outcome) = endings.recv_timeout(INTERVAL) {
            return (outcome, None);
        }
        if started.elapsed() > *time {
            let what = format!("running for more than {}", humantime::format_duration(*time));
            return (Outcome::TimedOut, Some(Denial::new("time", what)));
        }
        if let Some(journal) = journal {
            let size = std::fs::symlink_metadata(&journal.path).map_or(0, |file| file.len());
            if size != journal_size {
                (journal_size, last_progress) = (size, Instant::now());
            } else if last_progress.elapsed() > journal.patience {
                return (Outcome::TimedOut, None);
            }
        }

        let processes = Processes::of(jail, leader);
        let (threads, memory) = processes.threads_and_memory();
        if threads > limits.processes {
            let what = format!("more than {} processes and threads", limits.processes);
            return (Outcome::Trapped(format!("it started {what}")), Some(Denial::new("native.processes", what)));
        }
        if memory > limits.memory.0 {
            let what = format!("more than {} of memory", limits.memory);
            return (Outcome::OutOfMemory, Some(Denial::new("native.memory", what)));
        }
        let now = Instant::now();
        if now >= next_look_at_disk {
            if folders.growth().saturating_add(processes.unnamed_files()) > limits.disk.0 {
                let what = format!("more than {} of files", limits.disk);
                return (Outcome::Trapped(format!("it wrote {what}")), Some(Denial::new("native.disk", what)));
            }
            // Measuring a large tree takes time from the tests, so it gets at most a twentieth of it.
            next_look_at_disk = now + now.elapsed() * 20;
        }
    }
}
