//! Starts one instance of the service, and runs it until it is told to stop.

use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use palisade_app::Caller;
use palisade_environment::Environment;
use tokio::net::TcpListener;

use crate::data::DataFolder;
use crate::error::{Error, Result};
use crate::forge_access::{self, ForgeAccess};
use crate::job;
use crate::protocol::TeamFlags;
use crate::settings::Settings;
use crate::store::{self, Database};
use crate::web::{self, Credentials};
use crate::worker::{self, Context};

/// A database that starts together with the service may take this long to come up.
const WAIT_FOR_DATABASE: Duration = Duration::from_secs(20);

/// What the operator says on the command line.
pub struct Options {
    /// The address to listen at.
    pub listen: String,
    /// The folder for mirrors, caches and SQLite. By default, it is in the user's state folder.
    pub data: Option<PathBuf>,
    /// The address of the database. By default, SQLite is used.
    pub database: Option<String>,
    /// The one model for every class.
    pub model: Option<String>,
    /// Whether to use no model.
    pub no_model: bool,
    /// The name of a shipped policy, or the path of a policy file.
    pub policy: Option<String>,
    /// The operator's settings file.
    pub config: Option<PathBuf>,
    /// The files of reviewers to add.
    pub agents: Vec<PathBuf>,
    /// The `palisade` binary, which is started for each job.
    pub program: PathBuf,
}

/// An instance that is ready to run.
pub struct Service {
    context: Arc<Context>,
    credentials: Credentials,
    listener: TcpListener,
    /// The lock that tells other instances that this one's scratch folder is in use.
    _scratch_in_use: File,
}

impl Service {
    /// Checks the settings, brings the database up to date, and takes the address. The forge is not asked anything.
    pub async fn start(caller: &Caller, options: Options) -> Result<Self> {
        let environment = &caller.environment;
        let forge = ForgeAccess::of(environment)?;
        let settings = Settings::read(options.config.as_deref())?;
        let credentials = Credentials::of(caller, settings.sign_in.clone())?;
        let team = team_flags(&options)?;
        check_models(caller, &team, &settings)?;

        let default_data = environment.folders().state.as_ref().map(|state| state.join("palisade/serve"));
        let data = options.data.or(default_data).ok_or_else(|| Error::setup("name a folder with --data"))?;
        let data = DataFolder::create(&data)?;
        let database = Database::at(options.database.as_deref(), &data.database())?;
        migrate_once_it_is_up(&database).await?;
        let listener = TcpListener::bind(&options.listen).await;
        let listener =
            listener.map_err(|cause| Error::setup(format!("cannot listen at {}: {cause}", options.listen)))?;

        let context = Arc::new(Context {
            worker: ulid::Ulid::generate().to_string(),
            job_environment: job_environment(environment)?,
            program: options.program,
            wake: tokio::sync::Notify::new(),
            last_heartbeat: Mutex::new(Instant::now()),
            settings,
            team,
            database,
            data,
            forge,
        });
        let scratch = context.scratch();
        let in_use = std::fs::create_dir(&scratch).and_then(|()| File::open(&scratch)).map_err(Error::at(&scratch))?;
        in_use.lock().map_err(Error::at(&scratch))?;
        Ok(Self { context, credentials, listener, _scratch_in_use: in_use })
    }

    /// Where it listens.
    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until `stop` is ready. Webhooks are still stored while the last jobs end.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let context = self.context;
        let web = tokio::spawn(web::serve(self.listener, context.clone(), self.credentials));
        let upkeep = tokio::spawn(worker::keep_tidy(context.clone()));
        worker::run(context.clone(), stop).await;
        web.abort();
        upkeep.abort();
        let _ = tokio::time::timeout(Duration::from_secs(2), context.database.close()).await;
        let _ = palisade_sandbox::cache::remove_folder(&context.scratch());
    }
}

/// The flags with absolute paths, since the use cases of a job work in its mirror.
fn team_flags(options: &Options) -> Result<TeamFlags> {
    let absolute =
        |path: &PathBuf| std::fs::metadata(path).and_then(|_| std::path::absolute(path)).map_err(Error::at(path));
    Ok(TeamFlags {
        model: options.model.clone(),
        no_model: options.no_model,
        policy: options.policy.clone(),
        config: options.config.as_ref().map(absolute).transpose()?,
        agents: options.agents.iter().map(absolute).collect::<Result<_>>()?,
    })
}

/// Refuses now what would fail every job later.
fn check_models(caller: &Caller, flags: &TeamFlags, settings: &Settings) -> Result<()> {
    let team = job::team(caller, flags)?;
    let gateway = team.operator.settings(caller)?.gateway(&team.models).map_err(palisade_app::Error::from)?;
    let Some(gateway) = gateway else {
        if !flags.no_model {
            caller.progress.warn("no model is configured, so only rules will run");
        }
        return Ok(());
    };
    match gateway.unpriced_model() {
        Some(model) if settings.any_budget_counts_dollars() => Err(Error::setup(format!(
            "a budget in dollars needs a price for {model}; set one under [models], or count tokens"
        ))),
        _ => Ok(()),
    }
}

async fn migrate_once_it_is_up(database: &Database) -> Result<()> {
    use sqlx::Error::{Io, PoolTimedOut};
    let started = Instant::now();
    loop {
        match store::migrate(database).await {
            Err(Error::Database(PoolTimedOut)) if started.elapsed() >= WAIT_FOR_DATABASE => {
                return Err(Error::setup("the database takes no connection; check --database, and that it is running"));
            }
            Err(Error::Database(Io(_) | PoolTimedOut)) if started.elapsed() < WAIT_FOR_DATABASE => {
                tracing::warn!("waiting for the database");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            result => return result,
        }
    }
}

/// What each job inherits. Its cache is its repository's own, so the operator's cache serves only for the test runners.
fn job_environment(environment: &Environment) -> Result<Environment> {
    let folders = environment.folders();
    let named = ["PALISADE_RUNNER_CACHE_DIR", "PALISADE_CACHE_DIR"].into_iter().find_map(|name| environment.get(name));
    let runners =
        named.map(|path| folders.current.join(path)).or(folders.cache.as_ref().map(|cache| cache.join("palisade")));
    let runners = runners.ok_or_else(|| Error::setup("there is no home folder; set HOME"))?;
    let inherited = environment.variables().filter(|(name, _)| !forge_access::is_withheld(name));
    let mut for_jobs = Environment::new(inherited, folders.clone()).with([("PALISADE_RUNNER_CACHE_DIR", runners)]);
    // A path that is relative to the service's folder would be looked for in the mirror.
    for name in ["PALISADE_CA_FILE", "GIT_SSL_CAINFO"] {
        for_jobs = for_jobs.with(environment.text(name).map(|path| (name, folders.current.join(path))));
    }
    Ok(for_jobs)
}
