//! Runs a project's native tests in a jail. This is the supervisor's side; `worker::system` builds the jail.
//!
//! Where the kernel offers no jail, nothing is run, whatever the policy says.

use std::time::Duration;

use bytesize::ByteSize;
use futures::StreamExt;
use palisade_policy::NativeLimits;

use crate::protocol::{self, Finished, Jail, Jailed, Job, Native, NativeError, Outcome, Setup};
use crate::{Error, Sandbox};

impl Sandbox {
    /// The best jail that this machine has. It is found by starting an empty command in each kind.
    pub async fn jail(&self) -> Result<Jail, Error> {
        if let Some(jail) = self.jail.get() {
            return Ok(*jail);
        }
        let jail = match self.obstacle_to(Jail::Namespaces).await? {
            None => Jail::Namespaces,
            Some(namespaces) => match self.obstacle_to(Jail::Landlock).await? {
                None => Jail::Landlock,
                Some(landlock) => return Err(Error::NoJail { namespaces, landlock }),
            },
        };
        Ok(*self.jail.get_or_init(|| jail))
    }

    /// Runs a command in the best jail. When this returns, every process that it started has ended.
    ///
    /// The outer error is the sandbox's own. The inner one says why the command did not start.
    pub async fn run_jailed(&self, jailed: Jailed) -> Result<Result<Finished, NativeError>, Error> {
        self.run_in(self.jail().await?, jailed).await
    }

    /// Why no command runs in this kind of jail, if that is so.
    async fn obstacle_to(&self, jail: Jail) -> Result<Option<String>, Error> {
        let args = vec!["-c".into(), "".into()];
        let empty = Jailed {
            command: Native { program: "/bin/sh".into(), args, dir: "/".into(), ..Native::default() },
            limits: NativeLimits { allowed: true, memory: ByteSize::mib(256), disk: ByteSize::mib(1), processes: 8 },
            time: Duration::from_secs(60),
            journal: None,
        };
        Ok(match self.run_in(jail, empty).await? {
            Ok(finished) if finished.outcome == Outcome::Exited(0) => None,
            Ok(finished) => Some(format!("a shell was tried, and {}", finished.outcome)),
            Err(error) => Some(error.to_string()),
        })
    }

    async fn run_in(&self, jail: Jail, jailed: Jailed) -> Result<Result<Finished, NativeError>, Error> {
        let setup = Setup { memory: jailed.limits.memory.0, job: Job::Jailed(jail, Box::new(jailed)) };
        let (mut child, mut socket) = self.spawn(setup, tempfile::tempfile()?).await?;
        let answer = socket.next().await;
        drop(socket);
        child.wait().await?;
        match answer {
            Some(Ok(frame)) => Ok(protocol::decode(&frame)?),
            _ => Ok(Err(NativeError::WorkerEnded)),
        }
    }
}
