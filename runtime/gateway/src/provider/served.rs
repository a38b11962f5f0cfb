//! Resolves one provider: its address, its credentials, and its limits on concurrency and rate.
//!
//! What the environment puts into a header is treated as a credential, unless it is a plain name, and can be redacted from any text.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::Duration;

use palisade_cloud::Credentials;
use palisade_environment::Environment;
use palisade_http::{ClientError, Destination, Network, Timeout};
use reqwest::Client;
use reqwest::header::HeaderMap;
use serde_json::{Map, Value};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::time::Instant;
use url::Url;

use super::error::ProviderError;
use super::sources::{Headers, Sources, header_map};
use super::{address, clouds};
use crate::settings::{Platform, Protocol, ProviderSettings};

/// Some models send nothing while they think. The vendors' own clients wait as long.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const DEFAULT_ATTEMPTS: usize = 4;
const DEFAULT_CONCURRENCY: usize = 8;
/// A shorter credential is a placeholder such as `none`, and redacting it would hide ordinary words.
const MIN_SECRET_BYTES: usize = 12;
const MIN_SECRET_BYTES_IN_ERRORS: usize = 7;

/// A server of models, ready to be called. The fields without a comment are as in [`ProviderSettings`].
pub(crate) struct Provider {
    pub protocol: Protocol,
    pub platform: Option<Platform>,
    /// Where requests are posted or, where each model has its own address, what those start with.
    pub url: Url,
    /// The headers of every request, with the key.
    pub headers: HeaderMap,
    /// The variable that holds its key, for error messages to name.
    pub key_variable: Option<String>,
    /// The cloud's own credentials, where it has no key.
    pub credentials: Option<Credentials>,
    pub network: Network,
    /// Built when it is first needed, since one with TLS is slow to build.
    client: OnceLock<Result<Client, ClientError>>,
    pub streams: bool,
    pub extra_body: Option<Map<String, Value>>,
    pub omit: Vec<String>,
    pub legacy_max_tokens: bool,
    pub context: Option<u64>,
    pub timeout: Duration,
    pub attempts: usize,
    /// All that the environment put into a header.
    secrets: Vec<String>,
    /// A permit for each request that may be in flight.
    permits: Semaphore,
    pub concurrency: Option<u32>,
    pub requests_per_minute: Option<u32>,
    /// When each of the last `requests_per_minute` requests started, oldest first.
    recent_starts: Mutex<VecDeque<Instant>>,
}

impl Provider {
    /// Resolves the operator's `own` settings, with `preset` wherever they are silent.
    pub(crate) fn new(
        own: &ProviderSettings,
        preset: &ProviderSettings,
        environment: &Environment,
    ) -> Result<Self, ProviderError> {
        let settings = own.over(preset);
        let sources = Sources { own, preset, merged: &settings, environment };
        let (url, protocol) = address_and_protocol(&sources)?;
        let Headers { pairs, secrets } = sources.headers(protocol)?;
        let headers = header_map(pairs)?;
        let network = Network::of(environment).with_ca_file(settings.ca_file.clone());
        let key_header = settings.key_header.as_deref().unwrap_or("authorization");
        let has_key = headers.contains_key(key_header) || headers.contains_key("authorization");
        let context = sources.context()?;
        Ok(Self {
            protocol,
            platform: settings.platform,
            url,
            headers,
            key_variable: settings.key_env.clone(),
            credentials: if has_key { None } else { clouds::credentials(&sources, &network)? },
            network,
            client: OnceLock::new(),
            streams: settings.stream.unwrap_or(true),
            extra_body: settings.extra_body.clone(),
            omit: settings.omit.clone().unwrap_or_default(),
            legacy_max_tokens: settings.legacy_max_tokens.unwrap_or(false),
            context,
            timeout: settings.timeout.unwrap_or(DEFAULT_TIMEOUT),
            attempts: settings.attempts.map_or(DEFAULT_ATTEMPTS, |attempts| attempts.get() as usize),
            secrets,
            permits: Semaphore::new(settings.concurrency.map_or(DEFAULT_CONCURRENCY, |limit| limit.get() as usize)),
            concurrency: settings.concurrency.map(u32::from),
            requests_per_minute: settings.requests_per_minute.map(u32::from),
            recent_starts: Mutex::default(),
        })
    }

    pub(crate) fn client(&self) -> Result<&Client, &ClientError> {
        let destination = Destination::Api { uses_tls: self.url.scheme() == "https", ca_file: self.network.ca_file() };
        self.client.get_or_init(|| palisade_http::client(destination, Timeout::Connect(CONNECT_TIMEOUT))).as_ref()
    }

    /// Waits until one more request is within the limits. It counts as in flight while the permit is held.
    pub(crate) async fn admit(&self) -> SemaphorePermit<'_> {
        let permit = self.permits.acquire().await.expect("it is never closed");
        if let Some(limit) = self.requests_per_minute {
            let mut recent_starts = self.recent_starts.lock().await;
            if recent_starts.len() == limit as usize {
                tokio::time::sleep_until(recent_starts[0] + Duration::from_secs(60)).await;
                recent_starts.pop_front();
            }
            recent_starts.push_back(Instant::now());
        }
        permit
    }

    /// `text` without this provider's credentials.
    pub(crate) fn redact(&self, text: &str) -> String {
        self.without_secrets(text, MIN_SECRET_BYTES)
    }

    /// The same for a server's error, which may well echo a key, and in which a hidden word does no harm.
    pub(crate) fn redact_in_error(&self, text: &str) -> String {
        self.without_secrets(text, MIN_SECRET_BYTES_IN_ERRORS)
    }

    fn without_secrets(&self, text: &str, min_bytes: usize) -> String {
        let mut text = text.to_owned();
        let of_cloud: Vec<String> = self.credentials.iter().flat_map(Credentials::secrets).collect();
        for secret in self.secrets.iter().chain(&of_cloud).filter(|secret| secret.len() >= min_bytes) {
            text = text.replace(secret, &"*".repeat(secret.len()));
        }
        text
    }
}

fn address_and_protocol(sources: &Sources) -> Result<(Url, Protocol), ProviderError> {
    let Sources { own, merged, .. } = sources;
    let base_url = match merged.platform {
        Some(Platform::Vertex) => return Ok((clouds::vertex_address(sources)?, Protocol::Chat)),
        Some(Platform::Bedrock) => clouds::bedrock_address(sources)?,
        Some(Platform::Ollama) => address::of_ollama(&sources.address()?)?,
        // An operator who sets `path` has chosen the whole address.
        Some(Platform::Azure) if own.path.is_none() => address::of_azure_resource(address::parse(&sources.address()?)?),
        Some(Platform::Azure) | None => address::parse(&sources.address()?)?,
    };
    let protocol = merged.protocol.unwrap_or(address::default_protocol(&base_url));
    Ok((address::endpoint(base_url, merged.path.as_deref().unwrap_or(""), protocol), protocol))
}
