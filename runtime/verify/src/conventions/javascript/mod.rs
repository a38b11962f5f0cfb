//! The conventions of JavaScript and TypeScript, for the common test frameworks.

mod imports;
mod names;

use palisade_syntax::{Language, Outline};

use self::names::{ENDINGS, TEST_DIRS, is_test_name};
use super::manifest::{Format, Manifest};
use super::{Conventions, FileRole, Uses};
use crate::files::Files;
use crate::paths::{file_name, folder_of, folders_above, is_within};

/// Folders whose files serve tests, and declare none that a framework would run.
const DATA_DIRS: [&str; 7] =
    ["node_modules", "fixture", "fixtures", "__fixtures__", "__mocks__", "__snapshots__", "testdata"];

/// Folders that hold tests in some projects, and source code in others.
const POSSIBLE_TEST_DIRS: [&str; 4] = ["spec", "specs", "e2e", "cypress"];

/// The names, without their endings, of the files that configure tests or set them up.
const HELPER_NAMES: [&str; 8] = ["_", "bootstrap.", "common.", "globals.", "helper.", "helpers.", "setup.", "support."];
const TEST_SETTINGS: &str = ".mocharc ava.config cypress.config jest-setup jest.config jest.setup karma.conf \
                             playwright.config setuptests vitest-setup vitest.config vitest.projects vitest.setup \
                             vitest.workspace";

/// The names, without their endings, of the files that configure a compiler or a bundler.
const BUILD_SETTINGS: &str = ".babelrc babel.config next.config rollup.config tsup.config vite.config webpack.config";

/// The whole names of lock files, and of other files that decide what is installed or how it is built.
const BUILD_FILES: &str = ".babelrc .node-version .npmrc .nvmrc .swcrc .yarnrc .yarnrc.yml bun.lock bun.lockb \
                           npm-shrinkwrap.json package-lock.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock";

static MANIFESTS: [Manifest; 2] = [
    Manifest {
        names: &["package.json"],
        format: Format::Json,
        tests: "jest mocha vitest ava tap scripts.test* scripts.pretest* scripts.posttest*",
        resolves: "name type main exports imports",
        describes: "version description keywords author contributors maintainers license homepage repository bugs \
                    funding private files publishConfig prettier eslintConfig lint-staged scripts.lint* \
                    scripts.format* scripts.dev scripts.start scripts.preview",
    },
    Manifest {
        names: &["package-lock.json", "npm-shrinkwrap.json"],
        format: Format::Json,
        tests: "",
        resolves: "",
        describes: "version packages..version packages..license",
    },
];

/// Whether `name` is one of `stems` with an ending of code or settings. A word may come between
/// them, as in `vitest.config.unit.ts`.
fn is_settings(name: &str, stems: &str) -> bool {
    let Some((stem, ending)) = name.rsplit_once('.') else { return false };
    let is_listed = |stem: &str| stems.split_whitespace().any(|listed| listed == stem);
    let is_variant = !is_test_name(name) && stem.rsplit_once('.').is_some_and(|(stem, _)| is_listed(stem));
    (ENDINGS.contains(&ending) || ["json", "jsonc", "yaml", "yml"].contains(&ending)) && (is_listed(stem) || is_variant)
}

/// Whether `name` is that of TypeScript's settings, such as `tsconfig.app.json`.
fn is_compiler_settings(name: &str) -> bool {
    name.ends_with(".json") && matches!(name.split('.').next(), Some("tsconfig" | "jsconfig"))
}

pub(crate) struct JavaScript;

impl Conventions for JavaScript {
    fn language(&self) -> Option<Language> {
        Some(Language::JavaScript)
    }

    fn owns(&self, path: &str) -> bool {
        path.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending))
    }

    fn role(&self, path: &str) -> FileRole {
        let path = path.to_lowercase();
        let name = file_name(&path);
        if is_settings(name, TEST_SETTINGS) || is_within(&path, &["node_modules", "__mocks__"]) {
            FileRole::Configuration
        } else if is_within(&path, &TEST_DIRS) || (self.owns(name) && is_test_name(name)) {
            FileRole::Test
        } else if is_settings(name, BUILD_SETTINGS)
            || is_compiler_settings(name)
            || BUILD_FILES.split_whitespace().any(|listed| listed == name)
        {
            FileRole::Build
        } else if self.owns(name) {
            FileRole::Source
        } else {
            FileRole::Other
        }
    }

    fn detect_tests(&self, paths: &[String]) -> Option<Vec<String>> {
        let has_tests = paths.iter().any(|path| self.owns(path) && self.role(path) == FileRole::Test);
        if has_tests { Some(Vec::new()) } else { None }
    }

    fn may_hold_tests(&self, path: &str) -> bool {
        let is_placed = self.role(path) == FileRole::Test || is_within(path, &POSSIBLE_TEST_DIRS);
        self.owns(path) && is_placed && !is_within(path, &DATA_DIRS)
    }

    fn manifests(&self) -> &'static [Manifest] {
        &MANIFESTS
    }

    fn uses(&self, files: &Files, path: &str, outline: &Outline) -> Uses {
        imports::uses(files, path, outline)
    }

    /// The settings in the folders above the test, the set-up files that those name, and the manual mocks.
    fn set_up_files(&self, files: &Files, test_file: &str) -> Vec<String> {
        let folders: Vec<&str> = folders_above(test_file).collect();
        let mut found = Vec::new();
        for path in files.below("").filter(|path| !is_within(path, &["node_modules"])) {
            let name = file_name(path).to_lowercase();
            let is_above = folders.contains(&folder_of(path));
            let is_settings = is_settings(&name, TEST_SETTINGS) || is_settings(&name, "vite.config");
            // Mocha loads these with the tests, and what they make global is then there for all.
            let is_helper =
                is_above && self.may_hold_tests(path) && HELPER_NAMES.iter().any(|start| name.starts_with(start));
            if (is_above && is_settings)
                || is_helper
                || name.starts_with("setuptests.")
                || is_within(path, &["__mocks__"])
            {
                found.push(path.clone());
            }
            if is_above && (is_settings || name == "package.json") {
                found.extend(imports::set_up_files_named_in(files, path));
            }
        }
        found
    }

    fn native_command(&self) -> &str {
        "npm test"
    }

    fn how_to_install(&self) -> &str {
        "install the dependencies in node_modules, or pass --deps DIR"
    }
}

#[cfg(test)]
mod tests {
    use super::FileRole::*;
    use super::*;

    #[test]
    fn a_role_goes_by_the_whole_name() {
        for (role, paths) in [
            (Configuration, "vitest.config.ts web/jest.config.unit.js .mocharc.yml src/setupTests.ts __mocks__/fs.js"),
            (Build, "vite.config.mts tsconfig.app.json yarn.lock web/pnpm-lock.yaml .nvmrc babel.config.json"),
            (Test, "a.test.tsx test/helper.js src/vite.config.test.ts test/fixtures/tsconfig.json"),
            (Source, "src/tsconfig.ts tsconfig-loader.js jest.js vitest.plugin.ts contest.js spec/parse.js"),
            (Other, "jest.md vite.config.md styles.css"),
        ] {
            for path in paths.split(' ') {
                assert_eq!(JavaScript.role(path), role, "{path}");
            }
        }
    }
}
