//! Checks that a webhook comes from someone who has the secret. Every comparison takes a constant time.

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use palisade_forge::Kind;
use ring::hmac;

use crate::clock;

/// How far the time in GitLab's signature may be from ours.
const MAX_AGE_SECONDS: u64 = 300;

pub(super) fn header<'a>(headers: &'a HeaderMap, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| headers.get(*name)?.to_str().ok())
}

/// The header in which a forge of this kind proves itself.
fn proof(kind: Kind, headers: &HeaderMap) -> Option<&str> {
    let names: &[&str] = match kind {
        Kind::GitHub => &["x-hub-signature-256"],
        Kind::Gitea => &["x-gitea-signature", "x-forgejo-signature", "x-hub-signature-256"],
        Kind::Bitbucket => &["x-hub-signature"],
        Kind::GitLab => &["x-gitlab-token", "webhook-signature"],
        Kind::Azure => &["authorization"],
    };
    header(headers, names).filter(|proof| !proof.is_empty())
}

/// Whether there is any proof to check. Without one, the body need not be read.
pub(crate) fn is_signed(kind: Kind, headers: &HeaderMap) -> bool {
    proof(kind, headers).is_some()
}

pub(crate) fn is_authentic(kind: Kind, secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let Some(proof) = proof(kind, headers) else { return false };
    match kind {
        Kind::GitHub | Kind::Gitea | Kind::Bitbucket => {
            let signature = hex::decode(proof.strip_prefix("sha256=").unwrap_or(proof));
            signature.is_ok_and(|signature| is_hmac(secret.as_bytes(), body, &signature))
        }
        Kind::GitLab => is_same_secret(proof, secret) || has_gitlabs_signature(secret, headers, body) == Some(true),
        Kind::Azure => password_of(proof).is_some_and(|password| is_same_secret(&password, secret)),
    }
}

fn is_hmac(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key), message, signature).is_ok()
}

fn has_gitlabs_signature(secret: &str, headers: &HeaderMap, body: &[u8]) -> Option<bool> {
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?;
    let (id, time) = (header(headers, &["webhook-id"])?, header(headers, &["webhook-timestamp"])?);
    let is_recent = clock::seconds().abs_diff(time.parse().ok()?) <= MAX_AGE_SECONDS;
    let message = [format!("{id}.{time}.").as_bytes(), body].concat();
    let signatures = header(headers, &["webhook-signature"])?.split(' ');
    let mut signatures = signatures.filter_map(|text| BASE64_STANDARD.decode(text.strip_prefix("v1,")?).ok());
    Some(is_recent && signatures.any(|signature| is_hmac(&key, &message, &signature)))
}

pub(crate) fn is_same_secret(given: &str, secret: &str) -> bool {
    // BLAKE3's hashes are compared in constant time.
    blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes())
}

/// The password in an `Authorization` header of the Basic scheme.
pub(crate) fn password_of(authorization: &str) -> Option<String> {
    let (_, encoded) = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    Some(pair.split_once(':')?.1.to_owned())
}
