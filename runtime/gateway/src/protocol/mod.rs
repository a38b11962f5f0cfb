//! The wire protocols. Each writes a request's body and reads a stream of events.
//!
//! Bodies put what never changes first and the history last, so that a request's bytes begin
//! with those of the one before.

mod anthropic;
mod chat;
mod responses;

use serde_json::Value;

use crate::settings::{Protocol, Tokens};
use crate::{Model, Reply, Request, ToolCall};

pub(crate) fn body(model: &Model, request: &Request, max_output: u64) -> Value {
    let mut body = match model.provider.protocol {
        Protocol::Chat => chat::body(model, request, max_output),
        Protocol::Responses => responses::body(model, request, max_output),
        Protocol::Anthropic => anthropic::body(model, request, max_output),
    };
    if let Value::Object(fields) = &mut body {
        fields.retain(|_, value| !value.is_null());
    }
    body
}

/// A reply that is being put together.
#[derive(Default)]
pub(crate) struct Draft {
    pub reply: Reply,
    pub tokens: Option<Tokens>,
    /// Whether the stream said that it is over. One that just stops has failed.
    pub ended: bool,
    /// For each call or block, the provider's index and what has come of its arguments.
    open: Vec<(Option<u64>, String)>,
}

impl Draft {
    /// Takes in one event, or returns the error that it carries.
    pub(crate) fn read(&mut self, protocol: Protocol, event: Value) -> Result<(), Value> {
        if !event["error"].is_null() || event["type"] == "error" {
            return Err(event);
        }
        match protocol {
            Protocol::Chat => chat::read(self, &event),
            Protocol::Responses => return responses::read(self, &event),
            Protocol::Anthropic => anthropic::read(self, &event),
        }
        Ok(())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Bounded, so that no server can make a sum overflow.
fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// `None` for no items, since providers refuse empty lists.
fn list(items: impl IntoIterator<Item = Value>) -> Option<Vec<Value>> {
    Some(items.into_iter().collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

/// What to send back of a reply as it came. After a failover it would mean nothing to the new model.
fn native<'a>(model: &Model, reply: &'a Reply) -> &'a [Value] {
    if reply.model == model.id { &reply.native } else { &[] }
}

/// Providers refuse an assistant turn with nothing in it.
fn spoken(reply: &Reply) -> Option<&str> {
    match reply.text.trim() {
        "" if reply.calls.is_empty() => Some("(no reply)"),
        "" => None,
        _ => Some(&reply.text),
    }
}

/// Servers refuse a history with arguments that are not a JSON object.
fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).ok().filter(Value::is_object).unwrap_or(Value::Object(Default::default()))
}

/// OpenAI counts cached tokens within the input.
fn openai_tokens(usage: &Value, input: &str, output: &str) -> Option<Tokens> {
    let details = &usage[format!("{input}_details")];
    usage.is_object().then(|| Tokens {
        input: number(&usage[input]),
        cached: number(&details["cached_tokens"]),
        cache_written: number(&details["cache_write_tokens"]),
        output: number(&usage[output]),
    })
}
