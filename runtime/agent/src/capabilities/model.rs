//! `model`: conversations. The history is kept here, so an agent can only add to it.

use palisade_contract::Answer;
use palisade_contract::host::{self, Handle};
use palisade_contract::model as wit;
use palisade_contract::types::{Failure, FailureKind};
use palisade_gateway::{Error, Message, Request, Tool};
use palisade_policy::Capability;
use palisade_report::Denial;
use palisade_secrets::Masked;
use serde_json::{Value, json};

use crate::definition::Role;
use crate::event::Event;
use crate::host::Host;
use crate::host::failures::{failure, invalid, not_found, unavailable};
use crate::host::resources::Conversation;
use crate::host::wit_types::class_from_wit;
use crate::run_log::SetupMistake;

/// The most bytes that all of an agent's open conversations may hold together. It is more than any model's context.
const MAX_CONVERSATION_BYTES: u64 = 12 << 20;
const MAX_TOOLS: usize = 64;
const MAX_SCHEMA: usize = 16 << 10;
const MAX_TOOL_RESULT: usize = 48_000;
/// This many bytes of a context are kept free of tool results, so that the model can still say what it found.
const RESERVED_BYTES: u64 = 2500;

impl Host<'_> {
    /// The conversation, once `bytes` more have been found to fit in memory.
    fn make_room(&mut self, handle: Handle, bytes: u64) -> Answer<&mut Conversation> {
        let held: u64 =
            self.conversations.all().map(|conversation| conversation.bytes + conversation.schema_bytes).sum();
        if held + bytes > MAX_CONVERSATION_BYTES {
            let refusal = self.refuse(Denial::regardless_of_policy(format!(
                "more than {} MiB of conversation",
                MAX_CONVERSATION_BYTES >> 20
            )));
            return Err(self.run_out(refusal));
        }
        let conversation = self.conversations.get(handle)?;
        conversation.bytes += bytes;
        Ok(conversation)
    }

    /// The request, for setting what a provider takes only at the start of a conversation.
    fn before_sending(&mut self, handle: Handle, bytes: usize) -> Answer<&mut Request> {
        match self.make_room(handle, bytes as u64)? {
            Conversation { recorded: 0, request, .. } => Ok(request),
            _ => Err(invalid("that can be set only before the first `send`")),
        }
    }

    /// Parses a JSON schema, and counts the memory that its parsed form takes against the conversation.
    fn schema(&mut self, handle: Handle, text: &str) -> Answer<Masked<Value>> {
        const BYTES_PER_NODE: u64 = 300;
        let refusal = || invalid("a schema must be a JSON object of at most 16 KiB");
        if text.len() > MAX_SCHEMA {
            return Err(refusal());
        }
        let Ok(schema @ Value::Object(_)) = serde_json::from_str(&Masked::from(text)) else {
            return Err(refusal());
        };
        self.conversations.get(handle)?.schema_bytes += text.matches(['[', '{', ',']).count() as u64 * BYTES_PER_NODE;
        Ok(Masked::document(schema))
    }

    /// An agent's own words as a model gets them: with the rewrite that `palisade tune` is trying, and masked.
    fn rewrite_and_mask(&self, text: &str) -> Masked {
        match self.setup.models.rewrite.as_ref().filter(|rewrite| rewrite.agent == self.job.agent.name) {
            Some(rewrite) => text.replace(&rewrite.old, &rewrite.new).into(),
            None => text.into(),
        }
    }

    fn push(&mut self, handle: Handle, message: Message) -> Answer<()> {
        self.make_room(handle, message.bytes())?.request.messages.push(message);
        Ok(())
    }

    /// What the agent is told of an error of the gateway's. Some errors also end its work, or the whole review.
    fn explain(&mut self, error: Error) -> Failure {
        match error {
            Error::Setup(message) => {
                self.log.stop(SetupMistake(message.clone()));
                unavailable(message)
            }
            Error::NoTools(message) => failure(FailureKind::Unsupported, message),
            Error::Overflow(message) => {
                self.has_overflowed = true;
                self.run_out(unavailable(message))
            }
            Error::AgentBudget => {
                let refusal = self
                    .deny("tokens", format!("a request that could take it past {} tokens", self.rights.grants.tokens));
                self.run_out(refusal)
            }
            Error::ReviewBudget(_) | Error::SharedBudget(_) => self.run_out(unavailable(error)),
            Error::Overloaded(_) | Error::Failed(_) => unavailable(error),
        }
    }
}

impl host::Model for Host<'_> {
    async fn open(&mut self, class: wit::Class) -> Answer<Handle> {
        let class = class_from_wit(class);
        if !self.setup.models.are_in_use() {
            return Err(not_found("no model is in use"));
        }
        if !self.rights.grants.model_classes.contains(&class) {
            return Err(self.deny("model_classes", format!("a model of the class {class}")));
        }
        self.conversations.add(Conversation::new(class)).map_err(|denial| self.refuse(denial))
    }

    async fn instruct(&mut self, handle: Handle, text: String) -> Answer<()> {
        let text = self.rewrite_and_mask(&text);
        self.before_sending(handle, text.len())?.system.append(&text);
        Ok(())
    }

    async fn offer_tool(&mut self, handle: Handle, tool: wit::Tool) -> Answer<()> {
        let (name, description, schema) =
            (tool.name, self.rewrite_and_mask(&tool.description), self.schema(handle, &tool.schema)?);
        let tools =
            &mut self.before_sending(handle, 64 + name.len() + tool.description.len() + tool.schema.len())?.tools;
        let is_plain = (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !is_plain || tools.len() == MAX_TOOLS || tools.iter().any(|tool| tool.name == name) {
            return Err(invalid(
                "a conversation has up to 64 tools, each with its own name of up to 64 letters, digits, `_` and `-`",
            ));
        }
        tools.push(Tool { name, description, schema });
        Ok(())
    }

    async fn require_schema(&mut self, handle: Handle, text: String) -> Answer<()> {
        let schema = self.schema(handle, &text)?;
        self.before_sending(handle, text.len())?.schema = Some(schema);
        Ok(())
    }

    async fn show_change(&mut self, handle: Handle) -> Answer<()> {
        self.require(Capability::Change)?;
        if std::mem::replace(&mut self.conversations.get(handle)?.shows_change, true) {
            return Err(invalid("this conversation shows the change already"));
        }
        let briefing = &self.setup.briefing;
        let text = briefing.text(&self.setup.material, &self.rights.grants, &self.visible_pieces(), self.log);
        let text = Masked::from(text.map_err(|error| unavailable(self.look_ups.fail(error)))?);
        self.push(handle, Message::Shared(text.into()))?;
        match briefing.summed_up_diffs(&self.pieces()) {
            Some(diffs) => self.push(handle, Message::User(diffs.into())),
            None => Ok(()),
        }
    }

    async fn say(&mut self, handle: Handle, text: String) -> Answer<()> {
        self.push(handle, Message::User(self.rewrite_and_mask(&text)))
    }

    async fn answer(&mut self, handle: Handle, id: String, text: String, is_error: bool) -> Answer<()> {
        // One result may take half of what is left, since others may follow in the same turn.
        let limit =
            ((self.room(handle).await?.saturating_sub(RESERVED_BYTES) / 2) as usize).clamp(120, MAX_TOOL_RESULT);
        let mut text = Masked::from(text);
        if text.len() > limit {
            let notice = if limit == MAX_TOOL_RESULT {
                "\n(cut here)"
            } else {
                "\n(cut: your context is nearly full, so finish soon)"
            };
            text.truncate(limit);
            text.append(&notice.into());
        }
        if !is_error {
            self.attempts.accepted(&id);
        }
        self.conversations.get(handle)?.open_calls.retain(|(open, _)| *open != id);
        self.push(handle, Message::ToolResult { id, text, is_error })
    }

    async fn room(&mut self, handle: Handle) -> Answer<u64> {
        let conversation = self.conversations.get(handle)?;
        let context_bytes = match &self.session {
            Some(session) => session.room(conversation.class),
            None => self.setup.models.context_bytes(&self.job.agent.name, conversation.class),
        };
        Ok(context_bytes.saturating_sub(conversation.bytes))
    }

    async fn send(&mut self, handle: Handle) -> Answer<wit::Reply> {
        self.spend("model_calls", 1, self.rights.grants.model_calls, "model calls")
            .map_err(|refusal| self.run_out(refusal))?;
        let (models, conversation) = (&self.setup.models, self.conversations.get(handle)?);
        let Request { system, tools, schema, messages } = &conversation.request;
        let opening =
            (conversation.recorded == 0).then(|| json!({ "system": system, "tools": tools, "schema": schema }));
        let entry = json!({
            "format": palisade_report::FORMAT,
            "agent": self.job.agent.name,
            "run": self.run,
            "job": self.job_key,
            "conversation": handle,
            "class": conversation.class,
            "opening": opening,
            "messages": messages[conversation.recorded..],
        });
        let mut entry = models.mask(entry).into_inner();
        self.awaits_model = true;
        let result = match (&models.recording, &mut self.session) {
            (Some(recording), _) => recording.play(&mut self.tape, &entry),
            (None, Some(session)) => session.send(conversation.class, &conversation.request).await,
            (None, None) => return Err(not_found("no model is in use")),
        };
        self.awaits_model = false;
        let (usage, (key, value)) = match &result {
            Ok(reply) => (reply.usage, ("reply", json!(reply))),
            Err(error) => (Default::default(), ("error", json!(error))),
        };
        entry[key] = models.mask(value).into_inner();
        entry["usage"] = json!(usage);
        (self.setup.observer)(Event::Exchange { run: self.run, usage, entry: &entry });
        let reply = match result {
            Ok(reply) => reply,
            Err(error) => return Err(self.explain(error)),
        };
        self.has_read |= conversation.shows_change && reply.complete;
        if matches!(self.job.agent.role, Role::Reviewer | Role::Coordinator) {
            self.attempts.observe(&conversation.request, &reply);
        }

        // A model can call any name, and only the agent's own belong in a trace.
        let offered = |name: &str| tools.iter().find(|tool| tool.name == name).map_or("unknown", |tool| &tool.name);
        conversation.open_calls = reply
            .calls
            .iter()
            .map(|call| (call.id.clone(), tracing::info_span!("tool", tool = offered(&call.name))))
            .collect();
        conversation.recorded = messages.len() + 1;

        let calls = reply.calls.iter().map(|call| wit::ToolCall {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
        });
        let answer = wit::Reply {
            text: reply.text.clone(),
            calls: calls.collect(),
            complete: reply.complete,
            extra: Vec::new(),
        };
        self.push(handle, Message::Assistant(reply))?;
        Ok(answer)
    }

    async fn close(&mut self, handle: Handle) {
        self.conversations.remove(handle);
    }
}
