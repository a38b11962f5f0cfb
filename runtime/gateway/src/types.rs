//! Defines requests, replies and errors, whatever the protocol.
//!
//! What the host or an agent writes into a request is [`Masked`]. A model's own reply goes back to it
//! as it came, since providers sign parts of it. The JSON of these types is hashed to find kept replies,
//! and is stored in kept runs, so no field may be renamed.

use std::sync::Arc;

use palisade_report::Usage;
use palisade_secrets::Masked;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The estimate with which text is fitted into a context. Code has about 3.5, so this leaves a margin.
pub const BYTES_PER_TOKEN: u64 = 3;

/// What a protocol adds around one message, tool or call.
const FRAMING_BYTES: usize = 64;

/// A whole conversation, to be continued by a model.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Request {
    /// The system prompt.
    pub system: Masked,
    /// The tools on offer.
    pub tools: Vec<Tool>,
    /// The JSON schema that replies must follow.
    pub schema: Option<Masked<Value>>,
    /// The history.
    pub messages: Vec<Message>,
}

/// A tool on offer.
#[derive(Debug, Clone, Serialize)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: Masked,
    /// A JSON schema for its arguments.
    pub schema: Masked<Value>,
}

/// One step of a conversation.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Text that other conversations begin with too, so a provider should cache up to its end.
    Shared(Arc<Masked>),
    /// Text from the agent.
    User(Masked),
    /// A reply.
    Assistant(Reply),
    /// The result of a tool call.
    ToolResult {
        /// The call's id.
        id: String,
        /// The result.
        text: Masked,
        /// Whether the call failed.
        is_error: bool,
    },
}

/// A model's call of a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// What its result must refer to.
    pub id: String,
    /// The tool.
    pub name: String,
    /// What the model wrote, which may not be JSON.
    pub arguments: String,
}

/// What a model answered.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    /// The model, as `provider/name`.
    pub model: String,
    /// Its text.
    pub text: String,
    /// Its tool calls. A reply that is not complete has none, since the last may be cut short.
    pub calls: Vec<ToolCall>,
    /// The calls that a reply which is not complete had begun. They are never run or sent back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub abandoned_calls: Vec<ToolCall>,
    /// The replies before it that broke off, were refused or were cut off, and that the agent never got.
    /// They are kept so that a finding in one of them is not lost unnoticed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<Reply>,
    /// False if it was cut off or refused.
    pub complete: bool,
    /// What the same model must be sent back unchanged: signed reasoning and the like.
    pub native: Vec<Value>,
    /// What it cost.
    #[serde(skip)]
    pub usage: Usage,
}

impl Reply {
    /// The JSON object in a complete reply, whatever prose or fence stands around it.
    pub fn json<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        if !self.complete {
            return None;
        }
        serde_json::from_str(self.text.get(self.text.find('{')?..=self.text.rfind('}')?)?).ok()
    }

    /// Whether it holds nothing but reasoning, which some servers leave in the text.
    pub(crate) fn is_only_thinking(&self) -> bool {
        let text = self.text.trim();
        let says_nothing = text.is_empty() || (text.starts_with("<think>") && !text.contains("</think>"));
        says_nothing && self.calls.is_empty() && self.abandoned_calls.is_empty()
    }

    /// Its size as a message, in whichever of its two forms is larger.
    pub(crate) fn bytes(&self) -> u64 {
        let call_bytes = |call: &ToolCall| FRAMING_BYTES + call.id.len() + call.name.len() + call.arguments.len();
        let plain = self.text.len() + self.calls.iter().map(call_bytes).sum::<usize>();
        let native = self.native.iter().map(|item| item.to_string().len()).sum();
        (FRAMING_BYTES + plain.max(native)) as u64
    }
}

impl Message {
    /// Its size on the wire, roughly and never less than its text.
    pub fn bytes(&self) -> u64 {
        let text_bytes = match self {
            Self::Shared(text) => text.len(),
            Self::User(text) => text.len(),
            Self::ToolResult { id, text, .. } => id.len() + text.len(),
            Self::Assistant(reply) => return reply.bytes(),
        };
        (FRAMING_BYTES + text_bytes) as u64
    }
}

impl Request {
    /// The size of all that a model reads of it.
    pub fn bytes(&self) -> u64 {
        let tool_bytes =
            |tool: &Tool| FRAMING_BYTES + tool.name.len() + tool.description.len() + tool.schema.to_string().len();
        let tools: usize = self.tools.iter().map(tool_bytes).sum();
        let schema = self.schema.as_ref().map_or(0, |schema| schema.to_string().len());
        (self.system.len() + tools + schema) as u64 + self.messages.iter().map(Message::bytes).sum::<u64>()
    }

    /// The text of its first [`Message::Shared`].
    pub(crate) fn shared_text(&self) -> Option<&str> {
        self.messages.iter().find_map(|message| match message {
            Message::Shared(text) => Some(text.as_str()),
            _ => None,
        })
    }
}

/// Why there is no reply. Each message names the model and the cause.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Error {
    /// A refused key, an unknown model or the like, which the user must mend.
    #[error("{0}")]
    Setup(String),
    /// The model takes no tools.
    #[error("{0}")]
    NoTools(String),
    /// The request does not fit the model's context.
    #[error("{0}")]
    Overflow(String),
    /// Every model of the chain is overloaded, is rate limited, or would not read the request.
    #[error("{0}")]
    Overloaded(String),
    /// The agent's own budget of tokens is spent.
    #[error("the agent's budget of tokens is spent")]
    AgentBudget,
    /// A cap on the whole review is reached.
    #[error("the review's cap on {0} is reached (the setting `budget.{0}`)")]
    ReviewBudget(String),
    /// A budget that many reviews share is spent.
    #[error("{0}")]
    SharedBudget(String),
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}
