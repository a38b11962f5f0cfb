//! Agents that are not built in: components, and reviewers that are only a prompt.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use palisade_change::{Node, Snapshot};
use palisade_contract::Manifest;
use palisade_report::{Class, Tier};
use palisade_sandbox::cache::Shelf;
use palisade_sandbox::policy::{PathSet, Policy};
use palisade_sandbox::toml_file::{self, Mistake};
use palisade_sandbox::{Program, Sandbox};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::settings::Settings;
use crate::team::{self, Agent, Role};
use crate::{Error, Result, trusted_text};

const PROMPTS: &str = ".palisade/agents";
const MAX_PROMPTS: usize = 16;
const MAX_BRIEF: usize = 32 << 10;
const MAX_COMPONENT: usize = 64 << 20;

/// `[agents.NAME]` in the operator's settings.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pinned {
    pub path: Option<PathBuf>,
    url: Option<String>,
    sha256: String,
}

/// The SHA-256 digest that pins a component.
pub fn digest(wasm: &[u8]) -> String {
    format!("{:x}", Sha256::digest(wasm))
}

fn is_prompt(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

/// The name of the reviewer in the file at `path`.
pub fn name_of(path: &Path) -> Result<String> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    if team::is_reserved(&name) {
        return Err(Error::Setup(format!(
            "`{name}` is the name of a part of Palisade; rename {}, or replace that part under [agents.{name}] in the operator's settings",
            path.display()
        )));
    }
    Ok(name)
}

/// The operator's agents, those in `files`, and the repository's prompts, with a digest of them all.
pub async fn load(
    files: &[PathBuf],
    settings: &Settings,
    trusted: Option<&Snapshot>,
    sandbox: &Sandbox,
) -> Result<(Vec<Agent>, String)> {
    let (mut agents, mut digests) = (Vec::<Agent>::new(), String::new());
    for (name, pinned) in &settings.agents {
        let (wasm, origin) = fetch(pinned, sandbox)
            .await
            .map_err(|why| Error::Setup(format!("cannot load the agent `{name}`: {why}")))?;
        digests += &digest(&wasm);
        agents.push(component(Ok(name.clone()), wasm, origin, &settings.policy, sandbox).await?);
    }
    for path in files {
        let origin = path.display().to_string();
        agents.push(if is_prompt(path) {
            prompt(name_of(path)?, &origin, &toml_file::read(path)?)?
        } else {
            let wasm = palisade_sandbox::read_input(path)
                .map_err(|error| Error::Setup(format!("cannot read {origin}: {error}")))?;
            digests += &digest(&wasm);
            component(Err(path), wasm, origin, &settings.policy, sandbox).await?
        });
    }
    let listed = trusted.map(|trusted| trusted.list(PROMPTS)).transpose()?.unwrap_or_default();
    let names: Vec<&String> = listed
        .iter()
        .filter(|(name, node)| **node != Node::Dir && is_prompt(Path::new(name)))
        .map(|(name, _)| name)
        .collect();
    if names.len() > MAX_PROMPTS {
        return Err(Mistake::new(PROMPTS, format!("it holds more than the limit of {MAX_PROMPTS} reviewers")).into());
    }
    for (trusted, path) in
        trusted.iter().flat_map(|trusted| names.iter().map(move |name| (trusted, format!("{PROMPTS}/{name}"))))
    {
        let name = name_of(Path::new(&path))?;
        // A file on the command line is the newer draft of the same reviewer.
        if let Some((origin, text)) =
            trusted_text(trusted, &path)?.filter(|_| name != "readme" && agents.iter().all(|agent| agent.name != name))
        {
            agents.push(prompt(name, &origin, &text)?);
        }
    }
    if let Some((_, twice)) =
        agents.iter().enumerate().find(|(at, agent)| agents[..*at].iter().any(|other| other.name == agent.name))
    {
        return Err(Error::Setup(format!("two agents are called `{}`; rename one of the files", twice.name)));
    }
    digests.extend(agents.iter().map(|agent| format!("{:?}", (&agent.brief, agent.class, agent.tier, &agent.paths))));
    Ok((agents, digests))
}

async fn fetch(pinned: &Pinned, sandbox: &Sandbox) -> std::result::Result<(Bytes, String), String> {
    let wanted = pinned.sha256.trim().to_lowercase();
    if wanted.len() != 64 || !wanted.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("`sha256` must be 64 hexadecimal digits, as `palisade agent inspect` prints them".into());
    }
    let check = |wasm: &[u8], origin: &str| match digest(wasm) {
        found if found == wanted => Ok(()),
        found => Err(format!(
            "{origin} has the SHA-256 {found}, which is not the pinned one; find out why before you change `sha256`"
        )),
    };
    match (&pinned.path, &pinned.url) {
        (Some(path), None) => {
            let origin = path.display().to_string();
            let wasm = palisade_sandbox::read_input(path).map_err(|error| format!("{origin}: {error}"))?;
            check(&wasm, &origin).map(|()| (wasm, origin))
        }
        (None, Some(url)) => {
            let (cache, entry) = (sandbox.cache().map_err(|error| error.to_string())?, format!("agent-{wanted}"));
            if let Some(wasm) = cache.get(Shelf::Runners, &entry).filter(|wasm| digest(wasm) == wanted) {
                return Ok((wasm.into(), url.clone()));
            }
            let wasm = palisade_gateway::download(url, MAX_COMPONENT).await?;
            check(&wasm, url)?;
            cache.put(Shelf::Runners, &entry, &wasm).map_err(|error| error.to_string())?;
            Ok((wasm.into(), url.clone()))
        }
        _ => Err("it needs either `path` or `url`".into()),
    }
}

/// `name` is the operator's, or else the file's. A coordinator, prover or fixer takes its role's.
async fn component(
    name: std::result::Result<String, &Path>,
    wasm: Bytes,
    origin: String,
    policy: &Policy,
    sandbox: &Sandbox,
) -> Result<Agent> {
    let refuse = |why: String| Error::Setup(format!("cannot load the agent {origin}: {why}"));
    let Manifest { worlds, asks, .. } = Manifest::read(&wasm).map_err(refuse)?;
    let world = worlds[0];
    let name = match name {
        Ok(name) => name,
        Err(path) if world == "reviewer" => name_of(path)?,
        Err(_) => world.to_owned(),
    };
    let role = match team::built_in().into_iter().find(|agent| agent.name == name) {
        Some(replaced) => replaced.role,
        None if team::is_reserved(&name) => return Err(refuse(format!("`{name}` is the name of a part of Palisade"))),
        None => Role::Reviewer,
    };
    if !worlds.contains(&role.world().as_str()) {
        return Err(refuse(format!(
            "it is built for the `{world}` world, and `{name}` needs `{}`; put it in the settings under the name of the agent that it replaces",
            role.world()
        )));
    }
    let program = sandbox
        .compile(wasm, policy.agent(&name).limits.compile_time.0)
        .await
        .map_err(|error| refuse(error.to_string()))?;
    Ok(Agent { asks: Some(asks), ..Agent::third_party(name, role, program, origin) })
}

/// A prompt, after any front matter of `key: value` lines.
fn prompt(name: String, file: &str, text: &str) -> Result<Agent> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut agent = Agent::third_party(name, Role::Reviewer, Program::BuiltIn("prompt".into()), file.to_owned());
    let mut brief = text.trim();
    if let Some(rest) = brief.strip_prefix("---") {
        let (head, body) =
            rest.split_once("\n---").ok_or_else(|| Mistake::new(file, "its front matter has no closing `---`"))?;
        brief = body.trim();
        for line in head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let mistake = |message: String| Mistake::at(file, &text, text.find(line).unwrap_or(0), message);
            let (key, value) = line.split_once(':').ok_or_else(|| mistake("expected `key: value`".into()))?;
            let bare = |value: &str| value.trim().trim_matches(['"', '\'', '`']).to_owned();
            let word = bare(value).to_lowercase();
            let choose = |words: [&str; 3]| {
                words
                    .iter()
                    .position(|known| *known == word)
                    .ok_or_else(|| mistake(toml_file::unknown("value", &word, &words)))
            };
            match key.trim().to_lowercase().as_str() {
                "format" => toml_file::check_format(file, Some(word.parse().unwrap_or(0)))?,
                "description" => agent.purpose = bare(value),
                "class" => {
                    agent.class = [Class::Light, Class::Standard, Class::Deep][choose(["light", "standard", "deep"])?]
                }
                "tier" => agent.tier = [Tier::Trivial, Tier::Lite, Tier::Full][choose(["trivial", "lite", "full"])?],
                "paths" => {
                    let patterns: Vec<String> = value.trim().trim_matches(['[', ']']).split(',').map(bare).collect();
                    agent.paths = Some(PathSet::try_from(patterns).map_err(|error| mistake(error.to_string()))?);
                }
                other => {
                    return Err(mistake(toml_file::unknown(
                        "key",
                        other,
                        &["format", "description", "class", "tier", "paths"],
                    ))
                    .into());
                }
            }
        }
    }
    if brief.is_empty() || brief.len() > MAX_BRIEF {
        return Err(Mistake::new(file, "a prompt must say what to look for, in at most 32 KiB").into());
    }
    agent.brief = Some(format!("# Your brief: {}\n\n{brief}", agent.name));
    Ok(agent)
}
