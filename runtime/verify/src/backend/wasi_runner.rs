//! Starts a journaled runner in WASI.
//!
//! The program gets the arguments `suite /plan/plan.json`, the tree at `/work`, and any folder of
//! packages at `/deps`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use palisade_change::{Folder, View};
use palisade_sandbox::{Entry, Finished, Journal, Mount, NoHost, Program, Run, Tree};

use super::journal::RunnerPlan;
use super::journaled::{Journaled, run_to_end};
use super::one_file::OneFile;
use super::overlay::{Installed, Overlay};
use super::{Project, TestEnvironment, fingerprint};
use crate::error::Error;
use crate::results::{Selection, Suite};
use crate::roots::Dependencies;

/// A Wasm runner that has been set up for one project.
pub(crate) struct WasiRunner {
    program: Program,
    /// What names the contents of `program`, if anything does.
    id: Option<String>,
    entry: Entry,
    project: Project,
    packages: Option<Arc<dyn Tree>>,
    installed: Arc<Installed>,
}

impl WasiRunner {
    /// Opens the project's dependencies, so that `program` can run its tests.
    pub(crate) fn set_up(
        program: Program,
        id: Option<String>,
        entry: Entry,
        project: Project,
    ) -> Box<dyn TestEnvironment> {
        let folder = project.dependencies.packages.as_deref().and_then(|path| Folder::open(path).ok());
        let packages = folder.map(|folder| Arc::new(folder) as Arc<dyn Tree>);
        let installed = Arc::new(Installed::open(project.work_dir.as_deref(), &project.dependencies));
        Box::new(Self { program, id, entry, project, packages, installed })
    }
}

impl TestEnvironment for WasiRunner {
    fn run<'a>(&'a self, view: &'a View, selection: Selection<'a>) -> BoxFuture<'a, Result<Suite, Error>> {
        run_to_end(self, view, selection).boxed()
    }

    fn identity(&self) -> Option<String> {
        let Dependencies { packages, in_place, own_packages, import_paths, .. } = &self.project.dependencies;
        let folders = packages.iter().chain(in_place.iter().map(|(_, folder)| folder));
        let (id, contents) = (self.id.as_ref()?, fingerprint::of_folders(folders.map(PathBuf::as_path))?);
        Some(format!("{id} {contents} {in_place:?} {own_packages:?} {import_paths:?}"))
    }
}

impl Journaled for WasiRunner {
    fn project(&self) -> &Project {
        &self.project
    }

    async fn instance(&self, view: &View, plan: RunnerPlan<'_>, patience: Duration) -> Result<Finished, Error> {
        let journal = Journal { path: plan.journal.into(), patience };
        let contents = serde_json::to_vec(&plan).expect("a plan is plain data").into();
        let mut mounts = vec![
            Mount::writable("work", Arc::new(Overlay { view: view.clone(), installed: self.installed.clone() })),
            Mount::empty("tmp"),
            Mount::empty("journal"),
            Mount::writable("plan", Arc::new(OneFile { name: "plan.json".into(), contents })),
        ];
        mounts.extend(self.packages.clone().map(|tree| Mount::read_only("deps", tree)));
        let run = Run {
            args: ["runner", "suite", "/plan/plan.json"].map(String::from).into(),
            env: self.project.root.settings.env.clone().into_iter().collect(),
            mounts,
            preopen_root: true,
            journal: Some(journal),
            ..Run::new(self.program.clone(), self.entry.clone(), self.project.limits.clone())
        };
        Ok(self.project.tools.sandbox.run_alone(run, &mut NoHost).await?)
    }
}
