//! Gets a GitHub App's token for one repository.

use serde_json::json;

use crate::api::escaped;
use crate::reply::{Text, replies};
use crate::{Place, Result, SetupError};

replies! {
    struct Installation {
        id: Text,
    }

    struct AccessToken {
        token: Option<String>,
    }
}

/// A token that lasts an hour, and reaches only the repository of `place`. The token of `place` must be the app's JWT.
pub async fn installation_token(place: &Place) -> Result<String> {
    let api = place.api()?;
    let (owner, name) = place.repository.split_once('/').ok_or(SetupError::NoRepository)?;
    let installation: Installation =
        api.get(&format!("repos/{}/{}/installation", escaped(owner), escaped(name))).await?;
    let path = format!("app/installations/{}/access_tokens", escaped(installation.id.as_str()));
    let granted: AccessToken = api.post(&path, json!({ "repositories": [name] })).await?;
    Ok(granted.token.ok_or(SetupError::MalformedToken)?)
}
