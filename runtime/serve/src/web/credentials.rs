//! Decides who may do what. The forge has the webhooks' secret, CI jobs may have the token for records, and
//! all else takes the admin token or a sign-in.

use axum::http::{HeaderMap, header};
use palisade_app::Caller;

use super::sign_in::Proxy;
use crate::error::{Error, Result};
use crate::hooks::{is_same_secret, password_of};
use crate::settings::SignIn;

pub(crate) struct Credentials {
    pub(super) webhook_secret: String,
    admin_token: Option<String>,
    record_token: Option<String>,
    proxy: Option<Proxy>,
}

impl Credentials {
    pub(crate) fn of(caller: &Caller, sign_in: Option<SignIn>) -> Result<Self> {
        let environment = &caller.environment;
        let webhook_secret = environment.text("PALISADE_WEBHOOK_SECRET");
        let webhook_secret = webhook_secret.ok_or_else(|| {
            Error::setup("set PALISADE_WEBHOOK_SECRET to a long random text, and give the forge's webhook the same")
        })?;
        let [admin_token, record_token] =
            ["PALISADE_ADMIN_TOKEN", "PALISADE_RECORD_TOKEN"].map(|name| environment.text(name));
        if admin_token.is_some() && admin_token == record_token {
            return Err(Error::setup(
                "PALISADE_RECORD_TOKEN must differ from PALISADE_ADMIN_TOKEN, because every CI job holds it",
            ));
        }
        if admin_token.is_none() && sign_in.is_none() {
            caller.progress.warn("nobody can open the dashboard until PALISADE_ADMIN_TOKEN or [serve.sign_in] is set");
        }
        let proxy = sign_in.map(|settings| Proxy::new(settings, environment)).transpose()?;
        Ok(Self { webhook_secret, admin_token, record_token, proxy })
    }

    pub(super) async fn is_admin(&self, headers: &HeaderMap) -> bool {
        match &self.proxy {
            _ if has_token(headers, self.admin_token.as_deref()) => true,
            Some(proxy) => proxy.vouches_for(headers).await,
            None => false,
        }
    }

    pub(super) fn may_record(&self, headers: &HeaderMap) -> bool {
        has_token(headers, self.record_token.as_deref()) || has_token(headers, self.admin_token.as_deref())
    }
}

/// Whether the request has `token` as a bearer or, as a browser sends it, as a password.
fn has_token(headers: &HeaderMap, token: Option<&str>) -> bool {
    let authorization = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let given = match authorization.split_once(' ') {
        Some((scheme, bearer)) if scheme.eq_ignore_ascii_case("bearer") => Some(bearer.trim().to_owned()),
        _ => password_of(authorization),
    };
    given.zip(token).is_some_and(|(given, token)| is_same_secret(&given, token))
}

/// Whether another site made a browser send the request, with the credentials that the browser remembers.
pub(super) fn is_from_another_site(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site != "same-origin",
        // Over plain HTTP, browsers send only the origin.
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != text("host"),
        (None, None) => false,
    }
}
