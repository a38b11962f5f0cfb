//! One provider: its address, its credentials, and its limits on concurrency and rate.

use std::collections::VecDeque;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::Instant;
use url::Url;

use super::Env;
use crate::settings::{Protocol, ProviderSettings};

pub(crate) struct Provider {
    pub protocol: Protocol,
    /// Where requests are posted.
    pub url: Url,
    pub headers: HeaderMap,
    pub key_env: Option<String>,
    pub legacy_max_tokens: bool,
    pub context: Option<u64>,
    pub timeout: Duration,
    pub attempts: usize,
    /// All that the environment put into a header.
    secrets: Vec<String>,
    in_flight: Semaphore,
    per_minute: Option<usize>,
    started: Mutex<VecDeque<Instant>>,
}

impl Provider {
    /// An error continues the sentence "the provider X …".
    pub(super) fn new(own: &ProviderSettings, preset: &ProviderSettings, env: Env) -> Result<Self, String> {
        let settings = own.over(preset);
        // An address in the operator's file outranks the preset's variable.
        let variable = if own.base_url.is_some() { &own.base_url_env } else { &settings.base_url_env };
        let from_env = variable.as_deref().and_then(env);
        let has_preset_address = from_env.is_none() && own.base_url.is_none();
        let base = match (from_env, &settings.base_url) {
            (Some(address), _) => address,
            (None, Some(template)) => {
                expand(template, env, &mut Vec::new()).map_err(|name| format!("needs {name} to be set"))?
            }
            (None, None) => return Err("needs a `base_url`".into()),
        };
        let mut url = address(&base)?;
        let is_openai =
            url.host_str().is_some_and(|host| host == "api.openai.com" || host.ends_with(".api.openai.com"));
        let protocol = settings.protocol.unwrap_or(if is_openai { Protocol::Responses } else { Protocol::Chat });
        let endpoint = match protocol {
            Protocol::Chat => ["", "/chat/completions"],
            Protocol::Responses => ["", "/responses"],
            Protocol::Anthropic => ["/v1", "/messages"],
        };
        for suffix in [settings.path.as_deref().unwrap_or("")].into_iter().chain(endpoint) {
            let path = url.path().trim_end_matches('/');
            url.set_path(&format!("{}{suffix}", path.strip_suffix(suffix).unwrap_or(path)));
        }

        let mut secrets = Vec::new();
        let mut headers: Vec<(&str, String)> = Vec::new();
        if protocol == Protocol::Anthropic {
            headers.push(("anthropic-version", "2023-06-01".into()));
        }
        if let Some(variable) = &settings.key_env {
            // A server of the user's own, at a preset's variable, may well need no key.
            let optional = settings.key_optional.unwrap_or(own.key_env.is_none() && !has_preset_address);
            match (env(variable), settings.key_header.as_deref(), protocol) {
                (None, ..) if optional => {}
                (None, ..) => return Err(format!("needs its key in {variable}; set that, or pass --no-model")),
                (Some(key), Some(header), _) => headers.push((header, key)),
                (Some(key), None, Protocol::Anthropic) => headers.push(("x-api-key", key)),
                (Some(key), None, _) => headers.push(("authorization", format!("Bearer {key}"))),
            }
            secrets.extend(env(variable));
        }
        for (name, template) in preset.headers.iter().chain(&own.headers).flatten() {
            headers.extend(expand(template, env, &mut secrets).ok().map(|value| (name.as_str(), value)));
        }
        let context = match settings
            .context_env
            .as_deref()
            .filter(|_| own.context.is_none())
            .and_then(|name| Some((name, env(name)?)))
        {
            Some((name, value)) => Some(value.parse().map_err(|_| format!("needs a number in {name}"))?),
            None => settings.context.map(u64::from),
        };
        Ok(Self {
            protocol,
            url,
            headers: header_map(headers)?,
            legacy_max_tokens: settings.legacy_max_tokens.unwrap_or(false),
            context,
            timeout: settings.timeout.unwrap_or(Duration::from_secs(180)),
            attempts: settings.attempts.map_or(4, |attempts| attempts.get() as usize),
            secrets,
            in_flight: Semaphore::new(settings.concurrency.map_or(8, |limit| limit.get() as usize)),
            per_minute: settings.requests_per_minute.map(|limit| limit.get() as usize),
            started: Mutex::default(),
            key_env: settings.key_env,
        })
    }

    /// Waits until one more request is within the limits.
    pub(crate) async fn admit(&self) -> SemaphorePermit<'_> {
        let permit = self.in_flight.acquire().await.expect("it is never closed");
        if let Some(limit) = self.per_minute {
            let mut started = self.started.lock().await;
            if started.len() == limit {
                tokio::time::sleep_until(started[0] + Duration::from_secs(60)).await;
                started.pop_front();
            }
            started.push_back(Instant::now());
        }
        permit
    }

    /// `text` without this provider's credentials, which servers do echo. Shorter values are
    /// placeholders such as `none`, which would match ordinary words.
    pub(crate) fn redact(&self, text: &str) -> String {
        let real = self.secrets.iter().filter(|secret| secret.len() >= 12);
        real.fold(text.to_owned(), |text, secret| text.replace(secret, &"*".repeat(secret.len())))
    }
}

fn address(base: &str) -> Result<Url, String> {
    // OLLAMA_HOST is usually a bare host and port.
    let url = Url::parse(&if base.contains("://") { base.to_owned() } else { format!("http://{base}") });
    match url {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err("has a password in its address; put that in `headers`".into())
        }
        Ok(url) if !base.contains("://") && url.port().is_none() => {
            Err("has an address without http:// or https://".into())
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("has an address that is neither http nor https".into()),
        Err(error) => Err(format!("has an address that is not valid: {error}")),
    }
}

fn header_map(headers: Vec<(&str, String)>) -> Result<HeaderMap, String> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| format!("has a character in its `{name}` header that HTTP cannot carry"))?;
        value.set_sensitive(true);
        map.insert(
            HeaderName::try_from(name).map_err(|_| format!("has a header name, `{name}`, that is not valid"))?,
            value,
        );
    }
    Ok(map)
}

/// Fills in each `${VARIABLE}` and notes its value, or names the first that is not set.
fn expand(template: &str, env: Env, values: &mut Vec<String>) -> Result<String, String> {
    let (mut out, mut rest) = (String::new(), template);
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let value = env(name).ok_or(name)?;
        out += before;
        out += &value;
        values.push(value);
        rest = after;
    }
    Ok(out + rest)
}
