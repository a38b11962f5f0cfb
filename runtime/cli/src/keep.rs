//! `--out`: keeps a run on disk.
//!
//! Each file appears whole, by a rename. The report goes first and comes back last, so a folder
//! that has one holds that run and no other.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use palisade_report::{Report, inert, render};

pub const REPORT: &str = "report.json";
const PARTIAL: &str = ".palisade-partial";

pub struct Keeper {
    dir: Dir,
    /// A nameless file until the run ends, or the first error in writing it.
    transcript: Mutex<io::Result<File>>,
}

impl Keeper {
    /// Opens or makes `path`. Within the working tree, a link that the change planted on the
    /// way there cannot lead out.
    pub fn open(path: &Path, work_dir: Option<PathBuf>) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let climbs = |rest: &Path| rest.components().any(|step| step == std::path::Component::ParentDir);
        let inside = work_dir
            .and_then(|root| Some((path.strip_prefix(&root).ok().filter(|rest| !climbs(rest))?.to_owned(), root)));
        let dir = match inside {
            Some((rest, root)) => {
                let (root, rest) = (Dir::open_ambient_dir(root, ambient_authority())?, Path::new(".").join(rest));
                root.create_dir_all(&rest)?;
                root.open_dir(rest)?
            }
            None => {
                std::fs::create_dir_all(&path)?;
                Dir::open_ambient_dir(&path, ambient_authority())?
            }
        };
        // Or the next review of the working tree would review this run.
        if dir.entries()?.next().is_none() {
            dir.write(".gitignore", "*\n")?;
        }
        Ok(Self { dir, transcript: Mutex::new(Ok(tempfile::tempfile()?)) })
    }

    pub fn record(&self, entry: &serde_json::Value) {
        let mut transcript = self.transcript.lock().unwrap();
        if let Ok(Err(error)) = transcript.as_mut().map(|file| file.write_all(format!("{entry}\n").as_bytes())) {
            *transcript = Err(error);
        }
    }

    pub fn keep(&self, report: &Report) -> io::Result<()> {
        let lock = self.dir.open(".")?.into_std();
        lock.lock()?;
        let _ = self.dir.remove_file(REPORT);
        self.clear("patches", ".patch")?;
        self.clear("tests", ".log")?;

        let mut transcript = self.transcript.lock().unwrap();
        let transcript = transcript.as_mut().map_err(|error| io::Error::other(error.to_string()))?;
        transcript.rewind()?;
        self.write("transcript.jsonl", transcript)?;
        for fix in &report.fixes {
            let log = render::verification_log(&fix.verification);
            self.write(&format!("tests/{}.log", fix.finding), log.as_bytes())?;
            if fix.verification.status.is_proposed() {
                self.write(&format!("patches/{}.patch", fix.finding), fix.patch.as_bytes())?;
            }
        }
        self.write("report.md", render::markdown(report).as_bytes())?;
        self.write(REPORT, inert::json(report).as_bytes())
    }

    /// Removes an earlier run's files, which are named after findings, and nobody else's.
    fn clear(&self, folder: &str, ending: &str) -> io::Result<()> {
        for entry in self.dir.read_dir(folder).into_iter().flatten() {
            let entry = entry?;
            if entry
                .file_name()
                .to_str()
                .and_then(|name| name.strip_suffix(ending))
                .is_some_and(palisade_report::is_finding_id)
            {
                entry.remove_file()?;
            }
        }
        Ok(())
    }

    fn write(&self, name: &str, mut contents: impl Read) -> io::Result<()> {
        if let Some((folder, _)) = name.split_once('/') {
            self.dir.create_dir_all(folder)?;
        }
        let _ = self.dir.remove_file(PARTIAL);
        io::copy(&mut contents, &mut self.dir.open_with(PARTIAL, OpenOptions::new().write(true).create_new(true))?)?;
        self.dir.rename(PARTIAL, &self.dir, name)
    }
}
