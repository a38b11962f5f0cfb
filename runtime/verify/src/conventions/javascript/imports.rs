//! Resolves an import to the project's files.
//!
//! The answer has every file that any tool might choose, because each tool resolves in its own way.

use std::sync::LazyLock;

use palisade_report::join_path;
use palisade_syntax::Outline;
use regex::Regex;
use serde_json::Value;

use super::names::{ENDINGS, TEST_DIRS, is_test_name};
use crate::conventions::Uses;
use crate::files::Files;
use crate::paths::{file_name, folder_of, is_within, resolve_relative};

/// The modules that are built into Node.
const NODE_MODULES: &str = "assert async_hooks buffer child_process cluster console constants crypto dgram \
                            diagnostics_channel dns domain events fs http http2 https inspector module net os path \
                            perf_hooks process punycode querystring readline repl stream string_decoder timers tls tty \
                            url util v8 vm worker_threads zlib";

/// The frameworks are known packages even where no manifest lists them.
const FRAMEWORKS: &str = "@jest/globals mocha vitest";

/// Files in these languages import others, and are not parsed.
const COMPONENT_ENDINGS: [&str; 4] = [".vue", ".svelte", ".astro", ".mdx"];

const DEPENDENCY_KEYS: [&str; 4] = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

/// The project's files that the file at `path` imports.
pub(super) fn uses(files: &Files, path: &str, outline: &Outline) -> Uses {
    let mut used = Vec::new();
    for specifier in &outline.imports {
        // What follows `?` is for a bundler and is no part of the path, as in `./icon.svg?raw`.
        let specifier = specifier.split('?').next().unwrap_or_default();
        match resolve(files, path, specifier) {
            Some(found) => used.extend(found),
            None => return Uses::Anything,
        }
    }
    if used.iter().any(|path| COMPONENT_ENDINGS.iter().any(|ending| path.ends_with(ending))) {
        return Uses::Anything;
    }
    Uses::Files(used)
}

/// The files that `specifier` may mean in `importer`, or `None` if there is no telling.
fn resolve(files: &Files, importer: &str, specifier: &str) -> Option<Vec<String>> {
    if specifier == "." || specifier == ".." || specifier.starts_with("./") || specifier.starts_with("../") {
        // There is no telling for a file that is not in the tree, such as `../dist/index.js`,
        // because it may be built from any that is.
        let found = module_at(files, &resolve_relative(folder_of(importer), specifier));
        return if found.is_empty() { None } else { Some(found) };
    }
    let package = package_of(specifier);
    let is_listed = |list: &str| list.split_whitespace().any(|name| name == package);
    if specifier.starts_with("node:") {
        return Some(Vec::new());
    }
    let mut found = by_compiler_paths(files, importer, specifier);
    let own_packages = files.ending_with("package.json").filter(|path| !is_within(path, &["node_modules"]));
    let mentions_it = |path: &&String| files.text(path).is_some_and(|text| text.contains(package));
    for manifest in own_packages.filter(mentions_it).filter(|path| json(files, path)["name"] == package) {
        // All files of a package in the tree count, because its entry points are often built from them.
        let sources = files.below(folder_of(manifest)).filter(|path| is_importable(path));
        found.extend(sources.cloned());
    }
    let manifests: Vec<String> = files.above(importer, "package.json");
    if specifier.starts_with('#')
        && let Some(nearest) = manifests.first()
    {
        for target in mapped(&json(files, nearest)["imports"], specifier) {
            found.extend(module_at(files, &resolve_relative(folder_of(nearest), &target)));
        }
    }
    let is_installed = manifests.iter().map(|path| json(files, path)).any(|manifest| {
        let mut versions = DEPENDENCY_KEYS.iter().filter_map(|key| manifest[key][package].as_str());
        versions.any(|version| !["file:", "link:", "workspace:"].iter().any(|local| version.starts_with(local)))
    });
    // `util/format` is not Node's, although `util` is.
    let parts_of_node = ["", "/consumers", "/posix", "/promises", "/reporters", "/strict", "/types", "/web", "/win32"];
    let is_from_node = is_listed(NODE_MODULES) && parts_of_node.contains(&&specifier[package.len()..]);
    if is_installed || is_from_node || is_listed(FRAMEWORKS) || !found.is_empty() {
        Some(found)
    } else {
        // Any other name is an alias. Only running the configuration that defines it would resolve it.
        None
    }
}

/// `@scope/name` of `@scope/name/part`, and `name` of `name/part`.
fn package_of(specifier: &str) -> &str {
    let end = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    end.map_or(specifier, |(at, _)| &specifier[..at])
}

/// Whether the file at `path` may be part of what its package exports.
fn is_importable(path: &str) -> bool {
    let is_code = path.rsplit_once('.').is_some_and(|(_, ending)| ending == "json" || ENDINGS.contains(&ending));
    is_code && !is_test_name(file_name(path)) && !is_within(path, &TEST_DIRS)
}

/// What the `paths` and `baseUrl` of TypeScript's settings above `importer` make of `specifier`.
fn by_compiler_paths(files: &Files, importer: &str, specifier: &str) -> Vec<String> {
    const NAMES: [&str; 4] = ["tsconfig.json", "tsconfig.app.json", "tsconfig.base.json", "jsconfig.json"];
    let mut found = Vec::new();
    for settings in NAMES.iter().flat_map(|name| files.above(importer, name)) {
        let options = &json(files, &settings)["compilerOptions"];
        let base = resolve_relative(folder_of(&settings), options["baseUrl"].as_str().unwrap_or("."));
        let mut targets = mapped(&options["paths"], specifier);
        if options["baseUrl"].is_string() {
            targets.push(specifier.to_owned());
        }
        found.extend(targets.iter().flat_map(|target| module_at(files, &resolve_relative(&base, target))));
    }
    found
}

/// The targets of `specifier` in a table whose keys may have one `*`, under every condition.
fn mapped(table: &Value, specifier: &str) -> Vec<String> {
    let mut targets = Vec::new();
    for (pattern, value) in table.as_object().into_iter().flatten() {
        let matched = match pattern.split_once('*') {
            Some((start, end)) => specifier.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)),
            None if pattern == specifier => Some(""),
            None => None,
        };
        if let Some(matched) = matched {
            targets.extend(strings_in(value).iter().map(|target| target.replace('*', matched)));
        }
    }
    targets
}

fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(table) => table.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// The files that a path may mean: itself, with an ending, as TypeScript's source, or as a folder.
fn module_at(files: &Files, path: &str) -> Vec<String> {
    let mut found = files_at(files, path);
    found.extend(files_at(files, &join_path(path, "index")));
    let manifest = join_path(path, "package.json");
    if files.contains(&manifest) {
        let entry = resolve_relative(path, json(files, &manifest)["main"].as_str().unwrap_or("index"));
        found.extend(files_at(files, &entry));
        found.extend(files_at(files, &join_path(&entry, "index")));
    }
    found
}

/// The files that `path` may mean as it is, or with any ending that a tool would try.
fn files_at(files: &Files, path: &str) -> Vec<String> {
    let stem = path.rsplit_once('.').filter(|(_, ending)| ENDINGS.contains(ending)).map_or(path, |(stem, _)| stem);
    let endings = ENDINGS.iter().chain(&["json", "vue", "d.ts"]);
    let candidates = endings.map(|ending| format!("{stem}.{ending}")).chain([path.to_owned()]);
    candidates.filter(|candidate| files.contains(candidate)).collect()
}

/// A file of JSON that may have comments. One that cannot be read is null.
fn json(files: &Files, path: &str) -> Value {
    let text = files.text(path).unwrap_or_default();
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
    parsed.ok().and_then(|parsed| parsed.value).map(Value::from).unwrap_or_default()
}

/// The files that the settings at `path` load before any test, under a key such as `setupFiles` or
/// a flag such as `--require`.
pub(super) fn set_up_files_named_in(files: &Files, path: &str) -> Vec<String> {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        let key = r#"(?:setupFiles\w*|globalSetup|require|file)["']?\s*:\s*(?:\[[^\]]*|(?:\s*- .*)+|.*)"#;
        Regex::new(&format!(r"{key}|(?:--require|--import|--file|-r)[ =]\S+")).expect("the pattern is valid")
    });
    let text = files.text(path).unwrap_or_default().replace("<rootDir>", ".");
    let is_separator = |character: char| !character.is_alphanumeric() && !"./_-@".contains(character);
    let words = SETTING.find_iter(&text).flat_map(|setting| setting.as_str().split(is_separator));
    let paths = words.filter(|word| word.contains(['.', '/']));
    paths.flat_map(|word| module_at(files, &resolve_relative(folder_of(path), word))).collect()
}
