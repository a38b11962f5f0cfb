//! Chooses the files of tests that need not run for a patch, because they cannot reach it.
//!
//! It names what to leave out, so a test that only the framework knows of still runs. A file is left out only if neither
//! imports nor mere names lead from it to the patch. When in doubt, nothing is left out.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use palisade_syntax::Language;
use regex::Regex;

use super::classification::Classification;
use super::mentions::{Mentions, words};
use super::patch::Patch;
use super::reach::Reach;
use super::scope::Scope;
use super::shared_state;
use crate::conventions::{Conventions, FileRole};
use crate::error::Error;
use crate::files::Files;
use crate::inputs::SharedInputs;
use crate::paths::{ending_of, file_name, folder_of, is_prose};

/// Leaving out fewer files saves too little to be worth what a whole run might show.
const MIN_LEFT_OUT: usize = 5;
/// Every file of code is read, and with more than these that takes too long.
const MAX_FILES: usize = 20_000;
const SETTINGS_ENDINGS: [&str; 7] = ["cfg", "conf", "ini", "json", "toml", "yaml", "yml"];

/// Settings with which a framework loads or swaps modules in ways that imports do not show.
static REROUTES: LazyLock<Regex> = LazyLock::new(|| {
    let signs = r"pytest11|[\s'\x22]-p['\x22, ]*[a-mo-zA-Z_]|[\s'\x22]-p['\x22, ]*n[^o]|DJANGO_SETTINGS_MODULE|\bmoduleNameMapper\b|\balias\b";
    Regex::new(signs).expect("the pattern is valid")
});
/// Calls that find files without naming them.
static LISTS_FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)glob\w*\(|walk\w*[(:]|iterdir|listdir|scandir|read_?dir|parsedir|iter_modules|packages\.Load")
        .expect("the pattern is valid")
});
/// A Python class, with its name and what it derives from.
static CLASS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*class (\w+)(?:\[.*?\])?(?:\(([^)]*))?").expect("the pattern is valid"));
static FINDS_SUBCLASSES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"__subclasses__|__init_subclass__|class \w+\((?:type|\w*Meta)\)").expect("the pattern is valid")
});

/// The files of tests in `scope` that cannot reach `patch`, sorted. There are none unless they are most of the files.
pub(super) async fn left_out(
    shared: &SharedInputs,
    scope: &Scope<'_>,
    patch: &Patch,
    classified: &Classification,
) -> Result<Vec<String>, Error> {
    let (conventions, files) = (scope.harness.conventions(), &patch.files);
    let Some(language) = conventions.language() else { return Ok(Vec::new()) };
    let is_in_scope = |path: &str| scope.roots.iter().any(|chosen| chosen.tests.root.holds(path));
    let is_candidate = |path: &&String| conventions.owns(path) && conventions.may_hold_tests(path) && is_in_scope(path);
    let candidates: Vec<String> = files.below("").filter(is_candidate).cloned().collect();
    if candidates.len() <= MIN_LEFT_OUT || is_in_doubt(scope, patch, classified, language) {
        return Ok(Vec::new());
    }

    let is_in_chains =
        |path: &&String| conventions.owns(path) || (is_settings(conventions, path) && !is_manifest(conventions, path));
    let readable: Vec<&String> = files.below("").filter(is_in_chains).collect();
    if readable.len() > MAX_FILES || has_symbolic_links(files)? {
        return Ok(Vec::new());
    }
    let texts: Option<HashMap<&str, String>> =
        readable.iter().map(|path| Some((path.as_str(), files.text(path)?))).collect();
    let Some(texts) = texts else { return Ok(Vec::new()) };
    let outlines = shared.parser.outlines(language, files.view(), &candidates).await?;
    let declaring =
        candidates.iter().zip(outlines).filter(|(_, outline)| outline.as_ref().is_none_or(|it| it.declares_tests));
    let test_files: BTreeSet<&str> = declaring.map(|(path, _)| path.as_str()).collect();
    let Some(concerned) = concerned_files(conventions, language, &texts, &test_files, &patch.paths) else {
        return Ok(Vec::new());
    };

    let mut set_up_files = HashMap::<&str, Vec<String>>::new();
    for path in &candidates {
        set_up_files.entry(folder_of(path)).or_insert_with(|| conventions.set_up_files(files, path));
    }
    let mut reach = Reach::new(&shared.parser, conventions, files, &concerned);
    reach.explore_from(set_up_files.values().flatten().chain(&candidates).cloned().collect()).await?;
    // A hook in the set-up of one folder can act on the tests of all.
    if reach.may_reach_patch(set_up_files.values().flatten().cloned().collect()).await? {
        return Ok(Vec::new());
    }

    let (mut left_out, mut kept) = (Vec::new(), 0);
    for path in test_files {
        let prepares_others = shares_a_process(language) && shared_state::is_prepared_by_tests(&texts[path]);
        if prepares_others || reach.may_reach_patch(vec![path.to_owned()]).await? {
            kept += 1;
        } else {
            left_out.push(path.to_owned());
        }
    }
    Ok(if left_out.len() >= MIN_LEFT_OUT.max(kept) && kept > 0 { left_out } else { Vec::new() })
}

/// The `patched` files and all that may lead to them by their `texts`, or `None` if one of those may act on any test.
fn concerned_files(
    conventions: &dyn Conventions,
    language: Language,
    texts: &HashMap<&str, String>,
    test_files: &BTreeSet<&str>,
    patched: &[String],
) -> Option<Vec<String>> {
    let is_source = |path: &str| conventions.role(path) == FileRole::Source;
    let text_of = |path: &str| texts.get(path).map_or("", String::as_str);
    let mentions = Mentions::new(language, texts);
    let mut targets: Vec<&str> = patched.iter().map(String::as_str).collect();
    let leading_to = |targets: &[&str]| -> Vec<String> {
        mentions.leading_to(targets, |path| test_files.contains(path)).into_iter().map(str::to_owned).collect()
    };
    let mut concerned = leading_to(&targets);
    // A class can be found through one that it derives from, if any code looks for subclasses.
    let finders: Vec<&str> = texts.keys().copied().filter(|path| FINDS_SUBCLASSES.is_match(text_of(path))).collect();
    while !finders.is_empty() {
        let sources = concerned.iter().filter(|path| is_source(path));
        let classes = sources.flat_map(|path| CLASS.captures_iter(text_of(path)));
        let bases: BTreeSet<&str> =
            classes.filter_map(|class| class.get(2)).flat_map(|bases| words(bases.as_str())).collect();
        let defines_a_base = |path: &&str| CLASS.captures_iter(text_of(path)).any(|class| bases.contains(&class[1]));
        let asks_a_base =
            |path: &&str| bases.iter().any(|base| text_of(path).contains(&format!("{base}.__subclasses__")));
        targets.extend(texts.keys().copied().filter(defines_a_base).chain(finders.iter().copied().filter(asks_a_base)));
        let wider = leading_to(&targets);
        if wider == concerned {
            break;
        }
        concerned = wider;
    }
    let acts_on_any_test = |path: &String| match conventions.role(path) {
        FileRole::Configuration | FileRole::Build => true,
        // A helper may be loaded without any import.
        FileRole::Test => shares_a_process(language) && conventions.owns(path) && !test_files.contains(path.as_str()),
        FileRole::Source => shares_a_process(language) && shared_state::is_changed_by_loading(text_of(path)),
        FileRole::Other => false,
    };
    if concerned.iter().any(acts_on_any_test) {
        return None;
    }
    // Test code that lists folders may read a patched file.
    let lists_folders =
        |path: &&&str| conventions.owns(path) && !is_source(path) && LISTS_FOLDERS.is_match(text_of(path));
    concerned.extend(texts.keys().filter(lists_folders).map(|path| path.to_string()));
    Some(concerned)
}

/// The tests of a compiled language have a process for each package, and those of the others share one.
fn shares_a_process(language: Language) -> bool {
    matches!(language, Language::Python | Language::JavaScript)
}

/// Whether code may be imported under another name than its own.
fn has_symbolic_links(files: &Files) -> Result<bool, Error> {
    Ok(files.view().blobs()?.iter().any(|(path, blob)| !blob.mode.is_file() && !is_prose(path)))
}

fn is_manifest(conventions: &dyn Conventions, path: &str) -> bool {
    conventions.manifests().iter().any(|manifest| manifest.names.contains(&file_name(path)))
}

/// Whether the file at `path` may hold settings of the project or of its tests.
fn is_settings(conventions: &dyn Conventions, path: &str) -> bool {
    let is_lock = file_name(path).split(['.', '-']).any(|word| word == "lock");
    let is_data = SETTINGS_ENDINGS.contains(&ending_of(path)) && !path.starts_with(".github/");
    !is_lock && (is_data || is_for_tools(conventions, path))
}

fn is_for_tools(conventions: &dyn Conventions, path: &str) -> bool {
    matches!(conventions.role(path), FileRole::Configuration | FileRole::Build) || is_manifest(conventions, path)
}

/// Whether `patch` may affect a test that no chain of imports leads from.
fn is_in_doubt(scope: &Scope, patch: &Patch, classified: &Classification, language: Language) -> bool {
    let conventions = scope.harness.conventions();
    let is_plain_code = patch.paths.iter().all(|path| conventions.owns(path))
        && !classified.reaches_every_test
        && classified.removed_code.is_empty()
        && classified.unparsed.is_empty();
    !is_plain_code
        || scope.roots.iter().any(|chosen| chosen.tests.root.settings.command.is_some())
        || (shares_a_process(language) && classified.sources.iter().any(shared_state::may_be_changed_by))
        || (shares_a_process(language) && settings_may_load(conventions, &patch.files, &patch.paths))
}

/// Whether any file of settings names one of the modules at `paths`, or loads modules in a way of its own.
fn settings_may_load(conventions: &dyn Conventions, files: &Files, paths: &[String]) -> bool {
    let stems: Vec<&str> = paths.iter().filter_map(|path| file_name(path).split('.').next()).collect();
    let names_one = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').any(|word| stems.contains(&word))
    };
    files.below("").filter(|path| is_settings(conventions, path)).any(|path| {
        let Some(text) = files.text(path) else { return false };
        (is_for_tools(conventions, path) && REROUTES.is_match(&text)) || (!conventions.owns(path) && names_one(&text))
    })
}
