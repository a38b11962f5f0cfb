//! Checks all that a review depends on. One check that fails does not keep the others from running.

use std::fmt::Display;

use palisade_change::Snapshot;
use palisade_forge::Place;
use palisade_gateway::Probed;
use palisade_policy::SecondWall;
use palisade_review::custom;
use palisade_review::settings::{ModelChoice, Settings};
use palisade_sandbox::{Entry, Jail, NoHost, Outcome, Program, Run, SECOND_WALL, Sandbox, Wall};
use palisade_secrets::Masked;

use crate::caller::Caller;
use crate::error::Result;
use crate::options::{Operator, Team, Testing};
use crate::support::repository;
use crate::support::testing::{self, Reader};

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Level {
    /// All is well.
    Ok,
    /// Something is missing, and reviews work without it.
    Note,
    /// Something must be mended.
    Fail,
}

/// The result of one check.
pub struct Check {
    /// How it came out.
    pub level: Level,
    /// What was checked.
    pub subject: String,
    /// What was found, and what to do about it.
    pub text: Masked,
}

fn check(level: Level, subject: &str, text: impl Display) -> Check {
    Check { level, subject: subject.to_owned(), text: text.to_string().into() }
}

/// Checks the settings, the walls, the cache, the agents, the models, the forge and the runners. Each
/// model is tried once, and the project's tests are run once. With `native`, they run natively.
pub async fn examine(caller: &Caller, team: &Team, native: bool) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    let trusted = repository::trusted(caller, None);
    if let Err(error) = &trusted {
        checks.push(check(Level::Note, "repository", error));
    }
    let trusted = trusted.ok();
    let settings = match read_settings(caller, &team.operator, trusted.as_ref()) {
        Ok(settings) => {
            checks.push(check(Level::Ok, "settings", "the settings and the policy can be read"));
            checks.extend(settings.notes.iter().map(|note| check(Level::Note, "settings", note)));
            settings
        }
        Err(error) => {
            checks.push(check(Level::Fail, "settings", error));
            Operator::default().settings(caller)?
        }
    };
    checks.extend(walls(caller, &settings).await);
    let tools = testing::tools(caller, &settings);
    if let Err(error) = tools.sandbox.cache() {
        checks.push(check(Level::Fail, "cache", error));
    }
    if let Err(error) = custom::load(&team.agents, &settings, trusted.as_ref(), &tools.sandbox).await {
        checks.push(check(Level::Fail, "agents", error));
    }
    checks.extend(models(&settings, &team.models).await);
    checks.extend(forge(caller).await);
    checks.push(jail(&settings, &tools.sandbox).await);
    let can_test = trusted.is_some()
        && checks.iter().all(|it| it.level != Level::Fail || ["model", "forge"].contains(&&*it.subject));
    let roots = if can_test { roots(caller, &team.operator, native).await } else { Ok(Vec::new()) };
    for runner in settings.runners() {
        let subject = format!("runner {}", runner.name());
        checks.push(match runner.readiness(&tools).await {
            Ok(()) => check(Level::Ok, &subject, "ready"),
            Err(needs) => check(Level::Note, &subject, needs),
        });
    }
    checks.extend(roots.unwrap_or_else(|error| vec![check(Level::Fail, "tests", error)]));
    Ok(checks)
}

/// Says how native tests would be confined.
async fn jail(settings: &Settings, sandbox: &Sandbox) -> Check {
    let (level, text) = match sandbox.jail().await {
        _ if !settings.policy.native().0.allowed => (Level::Ok, "the policy refuses them".to_owned()),
        Ok(Jail::Namespaces) => (Level::Ok, "namespaces and seccomp would confine them".to_owned()),
        Ok(Jail::Landlock) => (Level::Note, "namespaces are not available, so they would have no sockets".to_owned()),
        Err(error) => (Level::Note, error.to_string()),
    };
    check(level, "native tests", text)
}

/// Runs the tests of each root, and says what runs, why the rest does not, and what to do about that.
async fn roots(caller: &Caller, operator: &Operator, native: bool) -> Result<Vec<Check>> {
    let (verifier, _) =
        testing::verifier(caller, operator, &Testing { native, ..Testing::default() }, Reader::Person).await?;
    let roots = verifier.survey().await?.into_inner();
    let mut checks: Vec<Check> =
        verifier.unused_settings().iter().map(|note| check(Level::Note, "tests", note)).collect();
    if roots.is_empty() {
        let text = "no runner finds any, so no fix can be tested; [[tests.roots]] can name a command for --native";
        checks.push(check(Level::Note, "tests", text));
    }
    for root in roots {
        let subject = format!("tests in {}", root.path);
        let level = if root.runs_whole() { Level::Ok } else { Level::Note };
        checks.push(check(level, &subject, format!("{}: {}", root.runner, root.summary())));
        checks.extend(root.causes.iter().map(|cause| check(Level::Note, &subject, cause.summary())));
    }
    Ok(checks)
}

fn read_settings(caller: &Caller, operator: &Operator, trusted: Option<&Snapshot>) -> Result<Settings> {
    let settings = operator.settings(caller)?;
    match trusted {
        Some(trusted) => Ok(settings.with_repository(trusted)?),
        None => Ok(settings),
    }
}

async fn models(settings: &Settings, choice: &ModelChoice) -> Vec<Check> {
    let gateway = match settings.gateway(choice) {
        Ok(Some(gateway)) => gateway,
        Ok(None) => {
            let text = "none is in use, so only rules run; set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, \
                        name another with --model, or review with no key in an editor (`palisade init --editor`)";
            return vec![check(Level::Note, "model", text)];
        }
        Err(error) => return vec![check(Level::Fail, "model", error)],
    };
    let mut checks = Vec::new();
    for Probed { model, result } in gateway.probe().await {
        match result {
            Ok(notes) => {
                checks.push(check(Level::Ok, "model", format!("{model} answers")));
                checks.extend(notes.iter().map(|note| check(Level::Note, "model", format!("{model} {note}"))));
            }
            Err(error) => checks.push(check(Level::Fail, "model", error)),
        }
    }
    checks
}

/// Asks the forge whose the token is, if the environment names a forge and has a token for it.
async fn forge(caller: &Caller) -> Option<Check> {
    let place = match Place::detect(&caller.environment) {
        Ok(place) => place.filter(Place::has_token)?,
        Err(error) => return Some(check(Level::Fail, "forge", error)),
    };
    Some(match async { place.connect()?.account().await }.await {
        Ok(_) => check(Level::Ok, "forge", format!("it answers for {}", place.repository)),
        Err(error) => check(Level::Fail, "forge", error),
    })
}

/// Starts a real agent with next to no fuel, which the first wall must stop.
async fn walls(caller: &Caller, settings: &Settings) -> [Check; 2] {
    let sandbox = Sandbox::new(SecondWall::Optional, &caller.environment);
    let mut limits = settings.policy.any_agent().limits;
    limits.fuel = 1;
    let run = Run::new(Program::BuiltIn("quality".into()), Entry::Function("review".into()), limits);
    let misbehaved = |how: &dyn Display| {
        let advice = "check that this process may start others, and write to TMPDIR";
        check(Level::Fail, "first wall", format!("a guest did not run as it should ({how}); {advice}"))
    };
    let first = match sandbox.run_alone(run, &mut NoHost).await.map(|finished| finished.outcome) {
        Ok(Outcome::OutOfFuel) => {
            check(Level::Ok, "first wall", "wasmtime runs a guest, and stops it when its fuel is spent")
        }
        Ok(outcome) => misbehaved(&outcome),
        Err(error) => misbehaved(&error),
    };
    let second = match sandbox.wall() {
        Some(Wall::Up) => check(Level::Ok, "second wall", format!("{SECOND_WALL} confine wasmtime")),
        Some(Wall::Down(why)) => {
            let advice = "use Linux 6.2 or later, and let a container make the landlock and seccomp calls";
            check(Level::Fail, "second wall", format!("{why}; {advice}"))
        }
        None => check(Level::Fail, "second wall", "no sandbox process started"),
    };
    [first, second]
}
