//! The forge that the operator named, and the token that each job gets for it.

use std::ffi::OsStr;
use std::path::Path;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use palisade_environment::Environment;
use palisade_forge::{Kind, Place, Topic};
use serde_json::json;

use crate::clock;
use crate::error::{Error, Result};
use crate::protocol::SEE_THE_DASHBOARD;

/// The variables that no job inherits: the service's own credentials, and the event of any CI system around it.
const WITHHELD: [&str; 12] = [
    "PALISADE_FORGE_TOKEN",
    "PALISADE_WEBHOOK_SECRET",
    "PALISADE_ADMIN_TOKEN",
    "PALISADE_RECORD_TOKEN",
    "PALISADE_RECORD_URL",
    "PALISADE_DATABASE_URL",
    "PALISADE_GITHUB_APP_KEY",
    "PALISADE_GITHUB_APP_KEY_FILE",
    "PGPASSWORD",
    "PGPASSFILE",
    "GITHUB_EVENT_PATH",
    "CI_OPEN_MERGE_REQUESTS",
];

pub(crate) fn is_withheld(variable: &OsStr) -> bool {
    WITHHELD.iter().any(|name| variable == *name)
}

pub(crate) struct ForgeAccess {
    pub kind: Kind,
    credential: Credential,
    environment: Environment,
}

enum Credential {
    /// A bot's token, which reaches all that the bot does.
    Token(String),
    GitHubApp {
        id: String,
        key: EncodingKey,
    },
}

impl ForgeAccess {
    /// Checks the operator's variables. It sends no request, so that the service starts while the forge is down.
    pub(crate) fn of(environment: &Environment) -> Result<Self> {
        if environment.text("PALISADE_FORGE").is_none() {
            return Err(Error::setup("set PALISADE_FORGE to github, gitlab, bitbucket, gitea or azure"));
        }
        let variables = environment.variables().filter(|(name, _)| !is_withheld(name));
        let cleared = Environment::new(variables, environment.folders().clone());
        let kind = place(&cleared)?.kind;
        if !matches!(kind, Kind::GitHub | Kind::Bitbucket) && environment.text("PALISADE_FORGE_URL").is_none() {
            return Err(Error::setup(
                "set PALISADE_FORGE_URL to the forge's API, such as https://git.example.com/api/v1",
            ));
        }
        let access = Self { kind, credential: credential(environment, kind)?, environment: cleared };
        place(&for_repository(&access.environment, "owner/name", &access.own_token()?))?.connect()?;
        Ok(access)
    }

    /// The token for a job in `repository`. A GitHub App's reaches no other.
    pub(crate) async fn token_for(&self, repository: &str) -> Result<String> {
        let token = self.own_token()?;
        if matches!(self.credential, Credential::Token(_)) {
            return Ok(token);
        }
        Ok(palisade_forge::installation_token(&place(&for_repository(&self.environment, repository, &token))?).await?)
    }

    /// Says on the forge that the work on `topic` has failed.
    pub(crate) async fn announce_failure(&self, repository: &str, topic: Topic) -> Result<()> {
        let environment = for_repository(&self.environment, repository, &self.token_for(repository).await?);
        Ok(palisade_forge::announce_failure(&place(&environment)?, topic, SEE_THE_DASHBOARD).await?)
    }

    fn own_token(&self) -> Result<String> {
        match &self.credential {
            Credential::Token(token) => Ok(token.clone()),
            Credential::GitHubApp { id, key } => {
                // GitHub allows ten minutes, and its clock may be a minute behind or ahead.
                let claims = json!({ "iss": id, "iat": clock::seconds() - 60, "exp": clock::seconds() + 8 * 60 });
                jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, key).map_err(unusable_key)
            }
        }
    }
}

/// `environment` with the variables from which the use cases learn where they work.
pub(crate) fn for_repository(environment: &Environment, repository: &str, token: &str) -> Environment {
    environment.with([("PALISADE_REPOSITORY", repository), ("PALISADE_FORGE_TOKEN", token)])
}

pub(crate) fn place(environment: &Environment) -> Result<Place> {
    Place::detect(environment)?.ok_or_else(|| Error::setup("PALISADE_FORGE is not set"))
}

fn credential(environment: &Environment, kind: Kind) -> Result<Credential> {
    let (token, app) = (environment.text("PALISADE_FORGE_TOKEN"), environment.text("PALISADE_GITHUB_APP_ID"));
    match (token, app) {
        (Some(token), None) => Ok(Credential::Token(token)),
        (None, Some(id)) if kind == Kind::GitHub => Ok(Credential::GitHubApp { id, key: app_key(environment)? }),
        (Some(_), Some(_)) => {
            Err(Error::setup("set either PALISADE_FORGE_TOKEN or PALISADE_GITHUB_APP_ID, and not both"))
        }
        _ => Err(Error::setup(
            "set PALISADE_FORGE_TOKEN to a bot's token or, on GitHub, PALISADE_GITHUB_APP_ID to an app's id",
        )),
    }
}

fn app_key(environment: &Environment) -> Result<EncodingKey> {
    let pem = match (environment.text("PALISADE_GITHUB_APP_KEY"), environment.get("PALISADE_GITHUB_APP_KEY_FILE")) {
        (Some(pem), _) => pem,
        (None, Some(path)) => palisade_policy::toml_file::read(Path::new(path))?,
        (None, None) => return Err(Error::setup("set PALISADE_GITHUB_APP_KEY_FILE to the app's private key")),
    };
    EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(unusable_key)
}

fn unusable_key(cause: jsonwebtoken::errors::Error) -> Error {
    Error::setup(format!("the GitHub App's key is not an RSA private key in PEM form: {cause}"))
}
