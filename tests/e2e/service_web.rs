//! What `palisade serve` refuses, and its dashboard in Chromium.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};

use crate::service::{NO_TESTS, instance, open, organisation};
use crate::support::organisation::Organisation;
use crate::support::service::{Service, request, secret, signature};
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

#[test]
fn unsigned_oversized_and_malformed_hooks_are_refused_and_leave_no_job() {
    let (forge, model) = (organisation(), StandIn::new(|_| done()));
    let service = instance(&forge, &model, "[[serve.repositories]]\nname = 'other/*'\nenabled = false").start();
    let post = |headers: &[(&str, &str)], body: &str| {
        request(&service.address, "POST /hooks/gitea", headers, body.as_bytes()).unwrap().0
    };
    let signed = |body: &str| {
        post(&[("x-gitea-event", "pull_request"), ("x-gitea-signature", &signature(body.as_bytes())[7..])], body)
    };
    let event = |repository: &str, number: Value| {
        json!({ "action": "opened", "pull_request": { "number": number }, "repository": { "full_name": repository } })
            .to_string()
    };
    let good = event("acme/shop", json!(1));
    assert_eq!(post(&[("x-gitea-event", "pull_request")], &good), 401);
    assert_eq!(
        post(&[("x-gitea-event", "pull_request"), ("x-gitea-signature", &signature(b"other")[7..])], &good),
        401
    );
    // No body is sent, so these are answered only if the service does not wait for one.
    assert_eq!(post(&[("content-length", "1000")], ""), 401);
    assert_eq!(post(&[("content-length", "5000000"), ("x-gitea-signature", "00")], ""), 413);
    for body in [
        "",
        "{",
        "[]",
        "{}",
        &"[".repeat(100_000),
        &event("acme/../../admin", json!(1)),
        &event("acme/shop", json!(-1)),
        &event("acme/shop", json!("1; --")),
    ] {
        assert_eq!(signed(body), 400, "{body:.80}");
    }
    assert_eq!(signed(&event("other/shop", json!(1))), 200);
    assert_eq!(service.settled_jobs(), json!([]));
    assert_eq!(signed(&good), 202);
}

#[test]
fn no_route_but_the_health_check_answers_without_its_credentials() {
    let (forge, model) = (organisation(), StandIn::new(|_| done()));
    let service = instance(&forge, &model, "").start();
    let status = |line: &str, headers: &[(&str, &str)]| request(&service.address, line, headers, b"").unwrap().0;
    let paths = "/ /findings /reviews /queue /runs/1 /jobs/1/retry /api/jobs /metrics /hooks/gitea /hooks/../metrics /healthz/../metrics /none";
    let [admin, of_ci, of_forge] = ["admin", "records", "hooks"].map(|purpose| format!("Bearer {}", secret(purpose)));
    for line in paths.split(' ').flat_map(|path| [format!("GET {path}"), format!("POST {path}")]) {
        for authorization in ["", "Bearer", "Basic Og==", &of_ci, &of_forge] {
            assert_eq!(status(&line, &[("authorization", authorization)]), 401, "{line}");
        }
    }
    assert_eq!([&of_forge, &of_ci].map(|token| status("POST /api/records", &[("authorization", token)])), [401, 400]);
    assert_eq!([status("GET /healthz", &[]), status("GET /", &[("authorization", &admin)])], [200, 200]);
    for from_elsewhere in [("sec-fetch-site", "cross-site"), ("origin", "https://example.invalid")] {
        assert_eq!(status("POST /jobs/1/retry", &[("authorization", &admin), from_elsewhere]), 403);
    }
}

#[test]
fn a_sign_in_proxys_token_is_checked_against_its_keys() {
    let (random, encode) = (ring::rand::SystemRandom::new(), |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes));
    let [own, other] = [(); 2].map(|()| {
        let document = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &random).unwrap();
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, document.as_ref(), &random).unwrap()
    });
    let point = own.public_key().as_ref();
    let keys = json!({ "keys": [{ "kty": "EC", "crv": "P-256", "kid": "k", "x": encode(&point[1..33]), "y": encode(&point[33..]) }] });
    let proxy =
        StandIn::behind(Some(Box::new(move |_, _, _| Some(Answer::json(200, keys.clone())))), Protocol::Chat, |_| {
            done()
        });
    let settings = format!(
        "[serve.sign_in]\nkeys = '{}/certs'\nissuer = 'https://proxy.invalid'\naudience = 'palisade'",
        proxy.root()
    );
    let forge = organisation();
    let service = instance(&forge, &proxy, &settings).start();

    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let status = |key: &EcdsaKeyPair, algorithm: &str, (claim, value): (&str, Value)| {
        let mut claims = json!({ "iss": "https://proxy.invalid", "aud": ["palisade"], "exp": now + 600 });
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let signed =
            [json!({ "alg": algorithm, "kid": "k" }), claims].map(|part| encode(part.to_string().as_bytes())).join(".");
        let token = format!("{signed}.{}", encode(key.sign(&random, signed.as_bytes()).unwrap().as_ref()));
        request(&service.address, "GET /", &[("cf-access-jwt-assertion", &token)], b"").unwrap().0
    };
    let sound = || ("sub", json!("someone"));
    assert_eq!(status(&own, "ES256", sound()), 200);
    assert_eq!(
        [status(&other, "ES256", sound()), status(&own, "none", sound()), status(&own, "HS256", sound())],
        [401; 3]
    );
    for claim in [
        ("exp", json!(now - 600)),
        ("exp", Value::Null),
        ("nbf", json!(now + 600)),
        ("aud", json!("other")),
        ("aud", Value::Null),
        ("iss", json!("other")),
    ] {
        assert_eq!(status(&own, "ES256", claim.clone()), 401, "{claim:?}");
    }
}

/// What Chromium finds on each page. The screenshots are left in target/tmp.
fn browse(forge: &Organisation, service: &Service, name: &str) -> Value {
    let chromium = Ran::of(forge.project.program("sh").args(["-c", "command -v chromium"])).expect(0).stdout;
    let mut node = forge.project.program("node");
    node.arg(root().join("tests/e2e/support/dashboard.mjs")).arg(tool("web/node_modules/playwright-core"));
    node.args([
        chromium.trim(),
        &service.address,
        &secret("admin"),
        &format!("{}/dashboard-{name}", env!("CARGO_TARGET_TMPDIR")),
    ]);
    let found = Ran::of(&mut node).expect(0).json();
    assert_eq!(found["problems"], json!([]));
    found
}

#[test]
fn the_dashboard_fits_narrow_and_wide_screens_and_markup_stays_text() {
    let (forge, is_mended) = (organisation(), Arc::new(AtomicBool::new(false)));
    let mended = is_mended.clone();
    let model = StandIn::new(move |turn| match turn.agent().as_str() {
        _ if turn.text.contains("number = 2") && !mended.load(Ordering::SeqCst) => {
            Answer::error(401, "invalid_api_key", MARKUP)
        }
        "coordinator" => done(),
        _ => finish(vec![finding("a.py", 1, "warning", MARKUP)]),
    });
    let settings = format!("[serve.budget]\nmonthly_tokens = 3000000000\n{NO_TESTS}");
    let service = instance(&forge, &model, &settings).start();
    let empty = browse(&forge, &service, "empty");
    for (page, part) in
        [("overview", "No reviews in this period"), ("findings", "No findings"), ("queue", "No job has failed")]
    {
        assert_has(&empty["pages"][page]["text"], part);
    }

    service.fill(3000);
    let event =
        forge.push("acme/a-repository-whose-name-is-rather-longer-than-most", 1, &forge.commit("a.py", "x = 1\n"));
    forge.state().pulls.values_mut().next().unwrap().title = format!("{MARKUP} {}", "long".repeat(30));
    service.deliver(&event);
    open(&forge, &service, "acme/shop", 2);
    service.settled_jobs();
    is_mended.store(true, Ordering::SeqCst);
    let full = browse(&forge, &service, "full");
    for page in ["reviews", "report", "queue"] {
        assert_has(&full["pages"][page]["text"], MARKUP);
    }
    assert_has(&full["pages"]["overview"]["text"], "3,001");
    assert!(full["pages"]["overview"]["bars"].as_u64().unwrap() > 200);
    let findings = full["pages"]["findings"]["text"].as_str().unwrap();
    assert!(
        findings.find("STYLE-7 noisy").unwrap() < findings.find("MONEY").unwrap()
            && findings.matches("noisy").count() == 1,
        "{findings}"
    );
    assert_eq!((&full["retried"], &service.settled_jobs()[0]["state"]), (&json!(true), &json!("done")));
}
