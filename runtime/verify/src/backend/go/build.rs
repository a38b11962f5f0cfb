//! Builds a module's tests, and accounts for those that cannot be built.

use std::collections::BTreeSet;

use palisade_syntax::Language;

use super::command::Platform;
use super::module::{Module, Package, lacks_modules};
use super::transcript::SENTINEL;
use crate::backend::build_dir::BuildError;
use crate::backend::compiled::{Binary, Built, Code, not_compiled};
use crate::conventions::go::SENTINEL_FILE;
use crate::paths::{folder_of, is_within};
use crate::results::{Gap, TestResult};

pub(super) async fn build(module: &Module<'_>, left_out: &[String]) -> Result<Built, BuildError> {
    let mut built = Built { compiled: module.compiled(), ..Built::default() };
    let cgo_folders = account_for_left_out_files(module, &mut built).await?;
    let sources: Vec<String> =
        built.compiled.iter().filter(|path| path.ends_with(".go") && !is_within(path, &["vendor"])).cloned().collect();
    let outlines = module.build_dir.project.parser.outlines(Language::Go, module.view, &sources).await?;
    built.checks_platform = outlines.iter().flatten().any(|outline| !outline.platform_checks.is_empty());
    let target = module.toolchain.target;
    module.build_dir.empty("out/tests")?;
    for package in module.packages.values().filter(|package| !package.dep_only) {
        let files = module.tests(package);
        if files.iter().all(|file| left_out.contains(file)) {
            continue;
        }
        let Some(dir) = module.build_dir.in_tree(&package.dir) else { continue };
        let sources = module.sources_of_tests(package);
        let binary = module.build_dir.path(&format!("out/tests/{}.test", built.binaries.len()));
        let output = compile(module, package, target, &binary.to_string_lossy()).await?;
        let code = match target {
            Platform::Wasi => module.build_dir.read(&binary).map(Code::Wasm),
            Platform::Host => Some(Code::Native(binary)),
        };
        if output.succeeded
            && let Some(code) = code
        {
            let (sources, conditional_tests) = (sources.into_iter().collect(), Vec::new());
            built.binaries.push(Binary { code, doctest: None, dir, files, sources, inline: false, conditional_tests });
            continue;
        }
        let needs_cgo = sources.iter().any(|path| cgo_folders.contains(folder_of(path)))
            || output.text.contains("build constraints exclude all Go files");
        let gap = if lacks_modules(&output.text) {
            Some(Gap::Package)
        } else if target == Platform::Host {
            None
        } else if needs_cgo || compile(module, package, Platform::Host, "/dev/null").await?.succeeded {
            Some(Gap::Platform)
        } else {
            None
        };
        let errors: String = output.text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
        built.not_run.extend(files.iter().map(|file| not_compiled(file, gap, &errors)));
    }
    Ok(built)
}

/// Builds the tests of `package` into the file `to`. An overlay adds the [`SENTINEL`] without touching the tree.
async fn compile(
    module: &Module<'_>,
    package: &Package,
    platform: Platform,
    to: &str,
) -> Result<palisade_sandbox::NativeOutput, BuildError> {
    let (build_dir, name, nonce) = (module.build_dir, &package.name, &module.toolchain.nonce);
    let sentinel = format!("package {name}_test\n\nfunc {SENTINEL}() {{\n\tprintln(\"{nonce}\")\n\t// Output:\n}}\n");
    let place = package.dir.join(SENTINEL_FILE).to_string_lossy().into_owned();
    let overlay = serde_json::json!({ "Replace": { place: build_dir.path("tmp/sentinel") } });
    build_dir.open()?.write("tmp/sentinel", sentinel)?;
    build_dir.open()?.write("tmp/overlay.json", overlay.to_string())?;
    let overlay = format!("-overlay={}", build_dir.path("tmp/overlay.json").display());
    let folder = package.dir.to_string_lossy();
    // WASI has no time zones, so they are built in. Native tests may find their data by their own files' paths.
    let options: &[&str] = if platform == Platform::Wasi { &["-trimpath", "-tags=timetzdata"] } else { &[] };
    module
        .run(
            platform,
            &[&["test", "-c", "-vet=off", "-ldflags=-s -w"], options, &[&overlay, "-o", to, &folder]].concat(),
        )
        .await
}

/// Sorts the files that are not built for the tests, and returns the folders of those that use cgo.
///
/// A test file that is not accounted for here is reported as never collected.
async fn account_for_left_out_files(module: &Module<'_>, built: &mut Built) -> Result<BTreeSet<String>, BuildError> {
    let root = &module.build_dir.project.root;
    let is_left_out = |path: &&String| {
        path.ends_with(".go")
            && root.holds(path)
            && !built.compiled.contains(*path)
            && !is_within(path, &["vendor", "testdata"])
    };
    let left_out: Vec<String> = module.paths.iter().filter(is_left_out).cloned().collect();
    let outlines = module.build_dir.project.parser.outlines(Language::Go, module.view, &left_out).await?;
    let mut cgo_folders = BTreeSet::new();
    for (path, outline) in left_out.into_iter().zip(outlines) {
        let Some(outline) = outline else { continue };
        if outline.imports.iter().any(|import| import == "C") {
            let result = TestResult::unsupported(&path, Gap::Platform, "it uses cgo, which is not built here");
            built.not_run.push(TestResult { loading: true, inline: true, ..result });
            cgo_folders.insert(folder_of(&path).to_owned());
        } else if outline.is_foreign {
            built.accounted_for.insert(path);
        }
    }
    Ok(cgo_folders)
}
