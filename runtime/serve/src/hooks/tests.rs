use axum::http::{HeaderMap, HeaderName};
use base64::prelude::{BASE64_STANDARD, Engine};
use palisade_forge::Kind::{Azure, Bitbucket, GitHub, GitLab, Gitea};
use ring::hmac;
use serde_json::json;

use super::*;
use crate::subject::Work::{Respond, Review, Task};

fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect()
}

fn sign(key: &str, message: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), message.as_bytes()).as_ref().to_vec()
}

#[test]
fn each_forge_proves_itself_in_its_own_way() {
    let proofs = |secret: &str| {
        let digest = hex::encode(sign(secret, "{}"));
        [
            (GitHub, "x-hub-signature-256", format!("sha256={digest}")),
            (Gitea, "x-gitea-signature", digest.clone()),
            (Gitea, "x-forgejo-signature", digest.clone()),
            (Bitbucket, "x-hub-signature", format!("sha256={digest}")),
            (GitLab, "x-gitlab-token", secret.to_owned()),
            (Azure, "authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{secret}")))),
        ]
    };
    for (used, expected) in [("right", true), ("wrong", false), ("", false)] {
        for (kind, name, proof) in proofs(used) {
            assert_eq!(is_authentic(kind, "right", &headers(&[(name, &proof)]), b"{}"), expected, "{name} {used}");
            assert!(!is_authentic(kind, "right", &HeaderMap::new(), b"{}"));
        }
    }
    let (kind, name, proof) = &proofs("right")[0];
    assert!(!is_authentic(*kind, "right", &headers(&[(name, proof)]), b"{} "));
}

#[test]
fn gitlabs_signature_holds_only_for_a_few_minutes() {
    let secret = format!("whsec_{}", BASE64_STANDARD.encode("key"));
    for (age, expected) in [(0, true), (3600, false)] {
        let time = (crate::clock::seconds() - age).to_string();
        let signature = format!("v1,old v1,{}", BASE64_STANDARD.encode(sign("key", &format!("7.{time}.{{}}"))));
        let headers = headers(&[("webhook-id", "7"), ("webhook-timestamp", &time), ("webhook-signature", &signature)]);
        assert_eq!(is_authentic(GitLab, &secret, &headers, b"{}"), expected);
    }
}

#[test]
fn events_ask_for_the_work_that_they_call_for() {
    let pull = |action: &str| json!({ "action": action, "pull_request": { "number": 7 } });
    let comment = |body: &str, on: serde_json::Value| json!({ "action": "created", "issue": { "number": 7, "pull_request": on }, "comment": { "body": body } });
    let merge = |object: serde_json::Value| json!({ "object_kind": "merge_request", "object_attributes": object });
    let note = json!({ "noteable_type": "Issue", "note": "/palisade start" });
    let azure = json!({ "pullRequestId": 7, "repository": { "name": "shop", "project": { "name": "team" } } });
    for (kind, name, mut event, expected) in [
        (GitHub, "ping", json!({}), None),
        (GitHub, "pull_request", pull("synchronize"), Some(Review)),
        (GitHub, "pull_request", pull("assigned"), None),
        (GitHub, "pull_request", pull("edited"), None),
        (GitHub, "pull_request", pull("closed"), Some(Respond)),
        (GitHub, "issue_comment", comment("break glass", json!({})), Some(Respond)),
        (GitHub, "issue_comment", comment("<!-- palisade:summary v1 -->", json!({})), None),
        (Gitea, "issue_comment", comment("/palisade start", json!(null)), Some(Task)),
        (Gitea, "issue_comment", comment("Me too", json!(null)), None),
        (GitLab, "", merge(json!({ "iid": 7, "action": "update", "oldrev": "a" })), Some(Review)),
        (GitLab, "", merge(json!({ "iid": 7, "action": "approved" })), None),
        (GitLab, "", json!({ "object_kind": "note", "object_attributes": note, "issue": { "iid": 7 } }), Some(Task)),
        (Bitbucket, "pullrequest:updated", json!({ "pullrequest": { "id": 7 } }), Some(Review)),
        (Azure, "", json!({ "eventType": "git.pullrequest.created", "resource": azure }), Some(Review)),
    ] {
        event["repository"] = json!({ "full_name": "team/shop" });
        event["project"] = json!({ "path_with_namespace": "team/shop" });
        let headers = headers(&[("x-github-event", name), ("x-event-key", name)]);
        let wanted = read(kind, &headers, event.to_string().as_bytes()).unwrap();
        let found = wanted.map(|wanted| (wanted.work, wanted.repository.key(), wanted.number));
        assert_eq!(found, expected.map(|work| (work, "team/shop".to_owned(), 7)), "{event}");
    }
}
