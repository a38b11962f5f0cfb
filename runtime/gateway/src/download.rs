//! Fetches one public file.

use std::time::Duration;

const MAX_TIME: Duration = Duration::from_secs(300);

/// The body at an https address, of at most `limit` bytes. No credential is sent.
pub async fn download(url: &str, limit: usize) -> Result<Vec<u8>, String> {
    if !url.to_lowercase().starts_with("https://") {
        return Err(format!("{url} is not an https address"));
    }
    crate::install_tls();
    let failed = |error: reqwest::Error| format!("cannot fetch {url}: {}", crate::http::causes(&error.without_url()));
    let client = reqwest::Client::builder().https_only(true).timeout(MAX_TIME).build().map_err(failed)?;
    let mut response = client.get(url).send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            return Err(format!("{url} is larger than the limit of {} MiB", limit >> 20));
        }
    }
    Ok(body)
}
