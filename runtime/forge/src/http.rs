//! Requests to one origin, and to no other.

use std::time::{Duration, UNIX_EPOCH};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response};
use serde_json::Value;
use url::Url;

use crate::{Error, Result};

const ATTEMPTS: u32 = 4;
const MAX_WAIT: Duration = Duration::from_secs(120);
const MAX_BODY: usize = 32 << 20;
const MAX_PAGES: usize = 200;

pub(crate) struct Http {
    client: Client,
    /// The API's root.
    root: Url,
    token: String,
    credential: (HeaderName, HeaderValue),
}

/// `text` as one step of a path, or one value of a query.
pub(crate) fn escaped(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

/// A string or number of an answer as text, and nothing as the empty text.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Whether two times differ by a second or more, as far as their text tells.
pub(crate) fn differ(created: &Value, updated: &Value) -> bool {
    !updated.is_null() && text(created).get(..19) != text(updated).get(..19)
}

/// How long a throttled request should wait.
fn throttled(status: u16, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let until = |name| Some(number(name)?.saturating_sub(UNIX_EPOCH.elapsed().ok()?.as_secs()));
    let spent = number("x-ratelimit-remaining") == Some(0);
    let asked = number("retry-after").or(until("x-ratelimit-reset").filter(|_| spent));
    let is_limit = status == 429 || (status == 403 && (asked.is_some() || message.contains("rate limit")));
    is_limit.then(|| Duration::from_secs(asked.or(until("ratelimit-reset")).unwrap_or(60)))
}

impl Http {
    pub(crate) fn new(root: &str, token: &str, header: &'static str, value: String) -> Result<Self> {
        let root = Url::parse(&format!("{}/", root.trim_end_matches('/')))
            .map_err(|error| Error::Setup(format!("the forge's address `{root}` is not a URL: {error}")))?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| Error::Setup("the forge's token holds a character that no token has".into()))?;
        value.set_sensitive(true);
        palisade_gateway::install_tls();
        let builder = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(60));
        let builder = if root.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
        let client = builder.user_agent(concat!("palisade/", env!("CARGO_PKG_VERSION"))).build();
        let client = client.map_err(|error| Error::Setup(format!("there is no HTTP client: {error}")))?;
        Ok(Self { client, root, token: token.to_owned(), credential: (HeaderName::from_static(header), value) })
    }

    /// Redirects and next pages are the server's word, and the token follows neither elsewhere.
    fn within(&self, from: &Url, address: &str) -> Result<Url> {
        from.join(address).ok().filter(|url| url.origin() == self.root.origin()).ok_or_else(|| {
            Error::Setup(format!(
                "the forge at {} points to another origin, where its token is not sent",
                self.root.origin().ascii_serialization()
            ))
        })
    }

    async fn body(mut response: Response) -> reqwest::Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await?.filter(|_| body.len() < MAX_BODY) {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn exchange(&self, method: Method, address: &str, json: Option<&Value>) -> Result<(Value, HeaderMap)> {
        let (mut url, mut problem) = (self.within(&self.root, address)?, String::new());
        for attempt in 1..=ATTEMPTS {
            let request = self
                .client
                .request(method.clone(), url.clone())
                .header(&self.credential.0, &self.credential.1)
                .header("accept", "application/json");
            let answer = async {
                let response = json.into_iter().fold(request, reqwest::RequestBuilder::json).send().await?;
                Ok::<_, reqwest::Error>((
                    response.status().as_u16(),
                    response.headers().clone(),
                    Self::body(response).await?,
                ))
            };
            let (what, mut wait) = (format!("{method} {}", url.path()), Duration::from_millis(200 << attempt));
            match answer.await {
                Ok((200..300, headers, body)) if body.is_empty() => return Ok((Value::Null, headers)),
                Ok((200..300, headers, body)) => {
                    let not_json =
                        |_| Error::Down(format!("the answer to {what} is not JSON; is {} the forge's API?", self.root));
                    return Ok((serde_json::from_slice(&body).map_err(not_json)?, headers));
                }
                Ok((status, headers, body)) => {
                    let message =
                        palisade_report::shorten(&String::from_utf8_lossy(&body).replace(&self.token, "***"), 300);
                    problem = format!("the forge answered {what} with HTTP {status}: {}", message.trim());
                    match (status, throttled(status, &headers, &message), headers.get("location")) {
                        (301 | 302 | 307 | 308, _, Some(location)) => {
                            url = self.within(&url, location.to_str().unwrap_or_default())?;
                            continue;
                        }
                        (_, Some(asked), _) if asked > MAX_WAIT => break,
                        (_, Some(asked), _) => wait = asked,
                        (500.., ..) if method == Method::POST => break,
                        (500.., ..) => {}
                        _ => return Err(Error::Refused(status, problem)),
                    }
                }
                Err(error) => {
                    problem = format!("the forge cannot be reached for {what}: {}", error.without_url());
                    // It may have been stored. The caller looks before it sends it again.
                    if method == Method::POST {
                        break;
                    }
                }
            }
            tokio::time::sleep(if attempt < ATTEMPTS { wait } else { Duration::ZERO }).await;
        }
        Err(Error::Down(problem))
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        Ok(self.exchange(Method::GET, path, None).await?.0)
    }

    pub(crate) async fn send(&self, method: Method, path: &str, json: Value) -> Result<Value> {
        Ok(self.exchange(method, path, Some(&json).filter(|json| !json.is_null())).await?.0)
    }

    pub(crate) async fn post(&self, path: &str, json: Value) -> Result<Value> {
        self.send(Method::POST, path, json).await
    }

    /// Every item of a list, however its forge pages it.
    pub(crate) async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let (mut items, mut address) = (Vec::new(), path.to_owned());
        for page in 2..MAX_PAGES {
            let (mut answer, headers) = self.exchange(Method::GET, &address, None).await?;
            let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
            let (known, in_body) = (items.len(), answer["next"].as_str().map(str::to_owned));
            items.extend(match answer.get_mut("values").map(Value::take).unwrap_or(answer) {
                Value::Array(values) => values,
                _ => Vec::new(),
            });
            let linked = header("link")
                .split(',')
                .find(|link| link.contains("rel=\"next\""))
                .and_then(|link| link.split(['<', '>']).nth(1));
            // GitLab and Gitea link to their public address, which need not be the one in use.
            let is_counted = !header("x-next-page").is_empty()
                || header("x-total-count").parse().is_ok_and(|total: usize| total > items.len());
            address = match in_body.as_deref().or(linked) {
                _ if items.len() == known => return Ok(items),
                _ if is_counted => format!("{path}&page={page}"),
                Some(next) if !headers.contains_key("x-total-count") => next.to_owned(),
                _ => return Ok(items),
            };
        }
        Err(Error::Setup(format!("the forge's list at {path} has more than {MAX_PAGES} pages")))
    }
}

/// `None` in place of a refusal with one of these statuses.
pub(crate) fn unless<T>(statuses: &[u16], result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused(status, _)) if statuses.contains(&status) => Ok(None),
        other => other.map(Some),
    }
}
