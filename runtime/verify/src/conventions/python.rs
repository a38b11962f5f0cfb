//! The conventions of Python, for tests that pytest or unittest would run.

use palisade_report::join_path;
use palisade_syntax::{Language, Outline};

use super::manifest::{Format, Manifest};
use super::{Conventions, FileRole, Uses};
use crate::files::Files;
use crate::paths::{ending_of, file_name, folder_of, folders_above};

/// Files that pytest or the interpreter loads without being asked.
const CONFIGURATION: [&str; 7] =
    ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "sitecustomize.py", "usercustomize.py"];
/// Top-level modules with these names would hide the test framework's own.
const FRAMEWORK: [&str; 6] = ["pytest", "_pytest", "pluggy", "unittest", "doctest", "palisade_runner"];
/// The endings of the files from which extension modules are compiled.
const EXTENSION_SOURCES: [&str; 8] = ["c", "cc", "cpp", "h", "hpp", "pxd", "pxi", "pyx"];
const TEST_DIRS: [&str; 5] = ["test", "tests", "testdata", "test_data", "__snapshots__"];
/// Standard modules whose names packages often give to modules of their own.
const REUSED_NAMES: &str = "abc asyncio base64 calendar code collections csv datetime decimal email enum functools html \
                            http io json locale logging math os platform queue random re secrets select signal \
                            socket ssl statistics string subprocess sys threading time token types typing uuid warnings xml";

static MANIFESTS: [Manifest; 3] = [
    Manifest {
        names: &["pyproject.toml"],
        format: Format::Toml,
        tests: "tool.pytest tool.tox tool.hatch.envs project.entry-points.pytest11 tool.poetry.plugins.pytest11",
        resolves: "",
        describes: "project.version project.description project.readme project.authors project.maintainers \
                    project.license* project.keywords project.classifiers project.urls tool.poetry.version \
                    tool.poetry.description tool.poetry.authors tool.ruff tool.black tool.isort tool.mypy \
                    tool.pyright tool.pylint tool.codespell tool.towncrier tool.bumpversion tool.commitizen",
    },
    Manifest {
        names: &["setup.cfg", "tox.ini"],
        format: Format::Ini,
        tests: "tool:pytest pytest tox testenv* options.entry_points.pytest11",
        resolves: "",
        describes: "metadata bumpversion* flake8 pycodestyle pydocstyle isort tool:isort mypy* codespell",
    },
    Manifest { names: &["uv.lock"], format: Format::Toml, tests: "", resolves: "", describes: "own" },
];

fn is_test_module(name: &str) -> bool {
    name.strip_suffix(".py").is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test"))
}

/// What unittest discovers and pytest does not.
fn is_unittest_module(name: &str) -> bool {
    matches!(name, "test.py" | "tests.py")
}

pub(crate) struct Python;

impl Conventions for Python {
    fn language(&self) -> Option<Language> {
        Some(Language::Python)
    }

    fn owns(&self, path: &str) -> bool {
        path.ends_with(".py")
    }

    fn role(&self, path: &str) -> FileRole {
        let path = path.to_lowercase();
        let name = file_name(&path);
        let top = path.strip_prefix("src/").unwrap_or(&path).split('/').next().unwrap_or_default();
        // These count as configuration: metadata can declare plugins, and a compiled file is loaded in
        // place of its source.
        let loads_itself =
            |step: &str| [".dist-info", ".egg-info", ".pth", ".pyc"].iter().any(|ending| step.ends_with(ending));
        if CONFIGURATION.contains(&name)
            || FRAMEWORK.contains(&top.trim_end_matches(".py"))
            || path.split('/').any(|step| loads_itself(step) || step == "palisade_runner")
        {
            FileRole::Configuration
        } else if is_test_module(name)
            || is_unittest_module(name)
            || path.rsplit('/').skip(1).any(|dir| TEST_DIRS.contains(&dir))
        {
            FileRole::Test
        } else if path == "setup.py"
            || (name.starts_with("requirements") && name.ends_with(".txt"))
            || EXTENSION_SOURCES.contains(&ending_of(name))
        {
            FileRole::Build
        } else if name.ends_with(".py") {
            FileRole::Source
        } else {
            FileRole::Other
        }
    }

    fn detect_tests(&self, paths: &[String]) -> Option<Vec<String>> {
        let names = || paths.iter().map(|path| file_name(path));
        if !names().any(is_test_module) && names().any(is_unittest_module) {
            return Some(vec!["-o".into(), "python_files=test*.py".into()]);
        }
        let has_tests = paths.iter().any(|path| path.ends_with(".py") && self.role(path) == FileRole::Test);
        let has_settings = names().any(|name| name == "conftest.py" || name.contains("pytest."));
        if has_tests || has_settings { Some(Vec::new()) } else { None }
    }

    fn may_hold_tests(&self, path: &str) -> bool {
        is_test_module(file_name(path)) || is_unittest_module(file_name(path))
    }

    fn manifests(&self) -> &'static [Manifest] {
        &MANIFESTS
    }

    fn uses(&self, files: &Files, path: &str, outline: &Outline) -> Uses {
        // A Django test may use anything, because its client reaches every view through the settings, with no import.
        if self.may_hold_tests(path) && !files.above(path, "manage.py").is_empty() {
            return Uses::Anything;
        }
        // Strings count as imports: `mock.patch` and servers take `package.module.name`, and
        // `pytest_plugins` takes bare names too.
        let may_name_a_module = |text: &&String| text.contains(['.', ':']) || file_name(path) == "conftest.py";
        let named = outline.strings.iter().filter(may_name_a_module).map(|text| text.replace(':', "."));
        let modules = outline.imports.iter().cloned().chain(named.filter(|text| !text.contains('/')));
        let mut used: Vec<String> = modules.flat_map(|module| files_of_module(files, path, &module)).collect();
        used.extend(files.above(path, "__init__.py"));
        Uses::Files(used)
    }

    fn set_up_files(&self, files: &Files, test_file: &str) -> Vec<String> {
        [files.above(test_file, "conftest.py"), files.above(test_file, "__init__.py")].concat()
    }

    fn native_command(&self) -> &str {
        "pytest"
    }

    fn how_to_install(&self) -> &str {
        "install the dependencies in .venv, or pass --deps DIR"
    }
}

/// The files that importing `module` from the file at `importer` may run: the module's and its packages'.
///
/// Any folder may be on the search path, so an absolute name matches wherever a path ends in it.
fn files_of_module(files: &Files, importer: &str, module: &str) -> Vec<String> {
    let name = module.trim_start_matches('.');
    let leading_dots = module.len() - name.len();
    let is_reused = REUSED_NAMES.split_whitespace().any(|reused| name.split('.').next() == Some(reused));
    let matching = |ending: &str| -> Vec<String> {
        if leading_dots > 0 {
            // One dot is the importer's own folder, and each further one goes up.
            let Some(folder) = folders_above(importer).nth(leading_dots - 1) else { return Vec::new() };
            let path = join_path(folder, ending);
            return if files.contains(&path) { vec![path] } else { Vec::new() };
        }
        // `import json` means the standard module, and never a package's own `json.py`.
        let is_in_package = |path: &str| files.contains(&path.replace(ending, "__init__.py"));
        files.ending_with(ending).filter(|path| !(is_reused && is_in_package(path))).cloned().collect()
    };

    let (mut found, mut stem, mut packages) = (Vec::new(), String::new(), Vec::<String>::new());
    for step in name.split('.').take_while(|step| !step.is_empty()) {
        if step == "*" {
            // A package's `__all__` may name any module in it.
            let members = packages.iter().flat_map(|package| files.below(folder_of(package)));
            found.extend(members.filter(|path| path.ends_with(".py")).cloned());
            break;
        }
        stem = join_path(&stem, step);
        packages = matching(&format!("{stem}/__init__.py"));
        found.extend(packages.iter().cloned().chain(matching(&format!("{stem}.py"))));
    }
    found
}
