//! The table `[serve]` of the operator's settings file. An instance reads it once, when it starts.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use globset::{GlobBuilder, GlobMatcher};
use palisade_policy::{Time, toml_file};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::error::Result;

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    serve: Settings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Settings {
    /// How many jobs this instance runs at once.
    pub jobs: NonZeroU32,
    jobs_per_repository: Option<NonZeroU32>,
    pub job_time: Time,
    /// How long reports, and the mirror of a repository that has no job, are kept.
    pub keep_runs: Time,
    /// How much all mirrors and their caches may hold.
    pub disk: ByteSize,
    /// A folder that has a checkout with installed packages at `owner/name`, for each repository that needs any.
    pub dependencies: Option<PathBuf>,
    /// The whole organisation's.
    pub budget: Budget,
    repositories: Vec<RepositoryEntry>,
    pub sign_in: Option<SignIn>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            jobs: NonZeroU32::new(128).expect("it is not zero"),
            jobs_per_repository: None,
            // A GitHub App's token lasts an hour.
            job_time: Time(Duration::from_secs(55 * 60)),
            keep_runs: Time(Duration::from_secs(14 * 86_400)),
            disk: ByteSize::gib(20),
            dependencies: None,
            budget: Budget::default(),
            repositories: Vec::new(),
            sign_in: None,
        }
    }
}

/// Caps on what models may cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Budget {
    #[serde(deserialize_with = "dollars")]
    pub daily_usd: Option<f64>,
    #[serde(deserialize_with = "dollars")]
    pub monthly_usd: Option<f64>,
    pub daily_tokens: Option<u64>,
    pub monthly_tokens: Option<u64>,
}

impl Budget {
    pub(crate) fn counts_dollars(&self) -> bool {
        self.daily_usd.is_some() || self.monthly_usd.is_some()
    }

    /// These caps, with those of `earlier` where they are silent.
    fn over(self, earlier: Self) -> Self {
        Self {
            daily_usd: self.daily_usd.or(earlier.daily_usd),
            monthly_usd: self.monthly_usd.or(earlier.monthly_usd),
            daily_tokens: self.daily_tokens.or(earlier.daily_tokens),
            monthly_tokens: self.monthly_tokens.or(earlier.monthly_tokens),
        }
    }
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let amount = f64::deserialize(deserializer)?;
    if amount >= 0.0 && amount.is_finite() {
        Ok(Some(amount))
    } else {
        Err(de::Error::custom("a budget is a number from 0"))
    }
}

/// One `[[serve.repositories]]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RepositoryEntry {
    #[serde(deserialize_with = "pattern")]
    name: GlobMatcher,
    enabled: Option<bool>,
    fix: Option<bool>,
    native: Option<bool>,
    forks: Option<bool>,
    tasks: Option<bool>,
    approve: Option<bool>,
    shadow: Option<bool>,
    #[serde(default)]
    budget: Budget,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<GlobMatcher, D::Error> {
    let text = String::deserialize(deserializer)?.trim().to_lowercase();
    if text.contains("://") || text.ends_with('/') || !text.contains(['/', '*']) {
        return Err(de::Error::custom(format!("`{text}` matches no repository; write `owner/name` or `owner/*`")));
    }
    Ok(GlobBuilder::new(&text).build().map_err(de::Error::custom)?.compile_matcher())
}

/// How one repository is served.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Treatment {
    pub enabled: bool,
    /// Whether its tests are run, and findings are proved and fixed.
    pub fix: bool,
    /// Whether its own branches are tested natively. A fork never is.
    pub native: bool,
    /// Whether pull requests from forks get models and tests, and not only rules.
    pub forks: bool,
    pub tasks: bool,
    pub approve: bool,
    pub shadow: bool,
}

/// `[serve.sign_in]`: a proxy that signs people in, and vouches for them with a JWT.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SignIn {
    /// The address of its public keys.
    pub keys: String,
    pub issuer: String,
    pub audience: String,
    /// The header in which it sends the JWT.
    pub header: Option<String>,
}

impl Settings {
    pub(crate) fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let File { serve: mut settings } = toml_file::parse(&path.display().to_string(), &toml_file::read(path)?)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        settings.dependencies = settings.dependencies.map(|dependencies| folder.join(dependencies));
        Ok(settings)
    }

    /// How many jobs of one repository may run at once. By default, a fifth of an instance stays free for the others.
    pub(crate) fn jobs_per_repository(&self) -> i64 {
        let jobs = i64::from(self.jobs.get());
        self.jobs_per_repository.map_or((jobs * 4 / 5).max(1), |limit| limit.get().into())
    }

    /// The entries for the repository with this key. A later one outranks an earlier one.
    fn entries_for(&self, key: &str) -> impl Iterator<Item = &RepositoryEntry> {
        self.repositories.iter().filter(move |entry| entry.name.is_match(key))
    }

    pub(crate) fn treatment_of(&self, key: &str) -> Treatment {
        let last = |key_of: fn(&RepositoryEntry) -> Option<bool>| self.entries_for(key).filter_map(key_of).last();
        Treatment {
            enabled: last(|entry| entry.enabled).unwrap_or(true),
            fix: last(|entry| entry.fix).unwrap_or(true),
            native: last(|entry| entry.native).unwrap_or(false),
            forks: last(|entry| entry.forks).unwrap_or(true),
            tasks: last(|entry| entry.tasks).unwrap_or(true),
            approve: last(|entry| entry.approve).unwrap_or(false),
            shadow: last(|entry| entry.shadow).unwrap_or(false),
        }
    }

    pub(crate) fn budget_of(&self, key: &str) -> Budget {
        self.entries_for(key).fold(Budget::default(), |earlier, entry| entry.budget.over(earlier))
    }

    pub(crate) fn any_budget_counts_dollars(&self) -> bool {
        self.budget.counts_dollars() || self.repositories.iter().any(|entry| entry.budget.counts_dollars())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Settings, String> {
        toml_file::parse("operator", text).map(|file: File| file.serve).map_err(|error| error.to_string())
    }

    #[test]
    fn a_later_entry_outranks_an_earlier_one_key_by_key() {
        let settings = parse(
            "[[serve.repositories]]\nname = '*'\nshadow = true\nbudget = { daily_usd = 5, monthly_usd = 50 }\n\
             [[serve.repositories]]\nname = 'Team/*'\nnative = true\nbudget.daily_usd = 9",
        )
        .unwrap();
        let [shop, other] = ["team/shop", "teams/shop"].map(|key| settings.treatment_of(key));
        assert_eq!([shop.shadow, shop.native, other.shadow, other.native], [true, true, true, false]);
        let budget = settings.budget_of("team/shop");
        assert_eq!((budget.daily_usd, budget.monthly_usd), (Some(9.0), Some(50.0)));
    }

    #[test]
    fn mistakes_name_their_line() {
        for (text, expected) in [
            ("[serve]\njob = 1", "line 2: unknown key `job`"),
            ("[serve]\njobs = 0", "line 2"),
            ("[serve.budget]\ndaily_usd = -1", "line 2: a budget is a number from 0"),
            ("[[serve.repositories]]\nname = 'shop'", "line 2: `shop` matches no repository"),
        ] {
            let message = parse(text).err().unwrap();
            assert!(message.contains(expected), "{message}");
        }
    }
}
