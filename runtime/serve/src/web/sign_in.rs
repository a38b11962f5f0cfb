//! Checks the JWT with which a sign-in proxy, such as Cloudflare Access, vouches for a request.

use std::time::{Duration, Instant};

use axum::http::{HeaderMap, HeaderName};
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use jsonwebtoken::{DecodingKey, Validation};
use palisade_environment::Environment;
use palisade_http::{Destination, Network, Timeout};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Mutex;
use url::{Host, Url};

use crate::error::{Error, Result};
use crate::settings::SignIn;

const CLOUDFLARES_HEADER: &str = "cf-access-jwt-assertion";
/// A key that the proxy has withdrawn is trusted for at most this long.
const MAX_AGE: Duration = Duration::from_secs(600);
/// Strangers can name unknown keys, and must not make the service flood the proxy.
const MIN_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Proxy {
    settings: SignIn,
    header: HeaderName,
    client: reqwest::Client,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    all: Vec<Jwk>,
    fetched: Option<Instant>,
    asked: Option<Instant>,
}

impl Keys {
    fn find(&self, id: &str) -> Option<&Jwk> {
        let is_fresh = self.fetched.is_some_and(|fetched| fetched.elapsed() < MAX_AGE);
        self.all.iter().find(|key| is_fresh && key.common.key_id.as_deref() == Some(id))
    }
}

impl Proxy {
    pub(super) fn new(settings: SignIn, environment: &Environment) -> Result<Self> {
        let address =
            Url::parse(&settings.keys).ok().filter(|address| address.scheme() == "https" || is_loopback(address));
        let address = address.ok_or_else(|| Error::setup("`serve.sign_in.keys` must be an https address"))?;
        let header = HeaderName::try_from(settings.header.as_deref().unwrap_or(CLOUDFLARES_HEADER));
        let header = header.map_err(|_| Error::setup("`serve.sign_in.header` is not the name of a header"))?;
        let network = Network::of(environment);
        let destination = Destination::Api { uses_tls: address.scheme() == "https", ca_file: network.ca_file() };
        let client = palisade_http::client(destination, Timeout::Total(MIN_INTERVAL)).map_err(Error::setup)?;
        Ok(Self { settings, header, client, keys: Mutex::default() })
    }

    pub(super) async fn vouches_for(&self, headers: &HeaderMap) -> bool {
        let Some(token) = headers.get(&self.header).and_then(|value| value.to_str().ok()) else { return false };
        let token = token.strip_prefix("Bearer ").unwrap_or(token);
        let Ok(jsonwebtoken::Header { alg, kid: Some(id), .. }) = jsonwebtoken::decode_header(token) else {
            return false;
        };
        let Some(key) = self.key(&id).await else { return false };
        // The library refuses an algorithm that is not of the key's own family.
        let mut validation = Validation::new(alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.validate_nbf = true;
        jsonwebtoken::decode::<IgnoredAny>(token, &key, &validation).is_ok()
    }

    async fn key(&self, id: &str) -> Option<DecodingKey> {
        let mut keys = self.keys.lock().await;
        if keys.find(id).is_none() && keys.asked.is_none_or(|asked| asked.elapsed() > MIN_INTERVAL) {
            match self.fetch().await {
                Ok(all) => (keys.all, keys.fetched) = (all, Some(Instant::now())),
                Err(error) => {
                    tracing::warn!("cannot fetch the keys of the sign-in proxy: {}", palisade_http::root_cause(&error))
                }
            }
            keys.asked = Some(Instant::now());
        }
        DecodingKey::from_jwk(keys.find(id)?).ok()
    }

    /// The proxy's public keys. A symmetric key in a public list would let anyone sign.
    async fn fetch(&self) -> reqwest::Result<Vec<Jwk>> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<serde_json::Value>,
        }
        let set: KeySet = self.client.get(&self.settings.keys).send().await?.error_for_status()?.json().await?;
        let known = set.keys.into_iter().filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
        Ok(known.filter(|key| !matches!(key.algorithm, AlgorithmParameters::OctetKey(_))).collect())
    }
}

fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}
