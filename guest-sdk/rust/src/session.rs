//! The tool loop.
//!
//! ```no_run
//! use palisade_sdk::session::Session;
//! use palisade_sdk::tools;
//!
//! let session = Session::new("You review code.", "Does anything still call what this change removes?");
//! session.showing_change().tool(tools::search()).run()?;
//! # palisade_sdk::Result::Ok(())
//! ```
//!
//! A session ends well only when the model calls `finish`. Silence, prose and cut-off replies
//! are asked about once and are then errors, so that they never pass for a clean review.

use serde_json::{Map, Value, json};

use crate::model::{self, Class, Conversation, ToolCall};
use crate::tools::{self, Kind, Tool};
use crate::{Error, ErrorKind, Result, task};

const FINISH: &str = "finish";
const WITHOUT_TOOLS: &str = include_str!("../prompts/without-tools.md");

/// Turns in a row in which every call failed, after which the model is taken to be lost.
const MAX_FAILED_TURNS: usize = 4;

/// A conversation in which a model works with tools until it is done.
pub struct Session<'a> {
    class: Class,
    system: &'a str,
    opening: &'a str,
    shows_change: bool,
    tools: Vec<Tool<'a>>,
    on_finish: Box<dyn Fn() -> Result<()> + 'a>,
    inline_paths: Vec<String>,
    turns: usize,
}

impl<'a> Session<'a> {
    /// A session with the suggested class of model, and as many turns as the tier deserves.
    pub fn new(system: &'a str, opening: &'a str) -> Self {
        let turns = match task::input("tier").as_deref() {
            Some("trivial") => 10,
            Some("lite") => 16,
            _ => 28,
        };
        let (tools, on_finish) = (Vec::new(), Box::new(|| Ok(())));
        Self {
            class: model::suggested_class(),
            system,
            opening,
            shows_change: false,
            tools,
            on_finish,
            inline_paths: Vec::new(),
            turns,
        }
    }

    /// Uses this class of model.
    pub fn class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// Allows this many replies.
    pub fn turns(self, turns: usize) -> Self {
        Self { turns, ..self }
    }

    /// Puts the assigned diffs before the opening message.
    pub fn showing_change(self) -> Self {
        Self { shows_change: true, ..self }
    }

    /// Offers a tool.
    pub fn tool(mut self, tool: Tool<'a>) -> Self {
        self.tools.push(tool);
        self
    }

    /// Has `check` run when the model finishes. An `Invalid` error sends it back to work.
    pub fn on_finish(self, check: impl Fn() -> Result<()> + 'a) -> Self {
        Self { on_finish: Box::new(check), ..self }
    }

    /// Names the files of the head that a model without tools is shown, as far as they fit.
    pub fn inline(self, inline_paths: Vec<String>) -> Self {
        Self { inline_paths, ..self }
    }

    /// Runs until the model finishes.
    pub fn run(&self) -> Result<()> {
        match self.with_tools() {
            Err(error) if error.kind == ErrorKind::Unsupported => self.without_tools(),
            result => result,
        }
    }

    fn open(&self) -> Result<Conversation> {
        let conversation = Conversation::open(self.class)?;
        conversation.instruct(self.system)?;
        if self.shows_change {
            conversation.show_change()?;
        }
        conversation.say(self.opening)?;
        Ok(conversation)
    }

    fn with_tools(&self) -> Result<()> {
        let finish = Tool::new(FINISH, "End your work. It can share a turn with your last other calls.", |arguments| {
            arguments.text("summary")?;
            (self.on_finish)().map(|()| String::new())
        });
        let finish = finish.required("summary", Kind::Text, "One sentence on what you checked.");
        let conversation = self.open()?;
        self.tools.iter().chain([&finish]).try_for_each(|tool| conversation.offer_tool(&tool.offer()))?;

        let (mut asked_again, mut failed_turns) = (false, 0);
        for turns_left in (0..self.turns).rev() {
            let mut reply = conversation.send()?;
            if reply.calls.is_empty() {
                let problem = match (reply.complete, reply.text.trim().is_empty()) {
                    (false, _) => "was cut off or refused",
                    (true, true) => "was empty",
                    (true, false) => "called no tool",
                };
                if std::mem::replace(&mut asked_again, true) {
                    return Err(Error::invalid(format!("the model's reply {problem}, though it was asked again")));
                }
                conversation.say(&format!("That reply {problem}, so nothing in it counts. Answer with tool calls, and call `{FINISH}` when you are done."))?;
                continue;
            }
            asked_again = false;
            reply.calls.sort_by_key(|call| call.name == FINISH);
            let mut errors = Vec::new();
            for call in &reply.calls {
                let result = match call.name.as_str() {
                    FINISH if !errors.is_empty() => {
                        Err(Error::invalid("another call in this turn failed; mend or abandon it, then finish"))
                    }
                    FINISH => match finish.call(arguments(call)) {
                        Ok(_) => return Ok(()),
                        failed => failed,
                    },
                    _ => self.call(call),
                };
                match result {
                    Ok(text) => conversation.answer(&call.id, &text, false)?,
                    Err(error) if error.kind == ErrorKind::Exhausted => return Err(error),
                    Err(error) => {
                        conversation.answer(&call.id, &error.message, true)?;
                        errors.push(error.message);
                    }
                }
            }
            failed_turns = if errors.len() == reply.calls.len() { failed_turns + 1 } else { 0 };
            if failed_turns == MAX_FAILED_TURNS {
                return Err(Error::invalid(format!("the model kept making calls that fail: {}", errors[0])));
            }
            if turns_left == 2 {
                conversation.say(&format!("You have two turns left. Act on what you know, and call `{FINISH}`."))?;
            }
        }
        Err(Error::invalid(format!("the model did not finish in {} turns", self.turns)))
    }

    fn call(&self, call: &ToolCall) -> Result<String> {
        let tool = self.tools.iter().find(|tool| tool.name == call.name);
        let tool = tool.ok_or_else(|| Error::invalid(format!("there is no tool `{}`", call.name)))?;
        let arguments = arguments(call);
        let subject = ["path", "pattern"].into_iter().find_map(|name| arguments[name].as_str());
        task::status(format!("{} {}", tool.name, subject.unwrap_or_default()).trim_end());
        tool.call(arguments)
    }

    fn without_tools(&self) -> Result<()> {
        let actions: Vec<(&str, &Tool)> = self.tools.iter().filter_map(|tool| Some((tool.list_name?, tool))).collect();
        let lists: Map<_, _> = actions
            .iter()
            .map(|(list, tool)| (list.to_string(), json!({ "type": "array", "items": tool.schema(true) })))
            .collect();
        let schema = json!({ "type": "object", "required": lists.keys().collect::<Vec<_>>(), "properties": lists, "additionalProperties": false });
        let conversation = self.open()?;
        conversation.require_schema(&schema.to_string())?;
        let mut room = conversation.room()? as usize / 2;
        for path in &self.inline_paths {
            let Ok(contents) = tools::read_head(path) else { continue };
            let file = format!("{path:?} after the change:\n{}", tools::numbered(&contents, 1, 2000));
            if let Some(left) = room.checked_sub(file.len()) {
                room = left;
                conversation.say(&file)?;
            }
        }
        let uses: Vec<String> =
            actions.iter().map(|(list, tool)| format!("each call of `{}` in `{list}`", tool.name)).collect();
        conversation
            .say(&WITHOUT_TOOLS.replace("{lists}", &uses.join(", ")).replace("{schema}", &schema.to_string()))?;

        let (mut asked_again, mut told_of_errors) = (false, false);
        for _ in 0..self.turns {
            let reply = conversation.send()?;
            let answer = reply
                .complete
                .then(|| json_in(&reply.text, |answer| actions.iter().all(|(list, _)| answer[list].is_array())))
                .flatten();
            let Some(answer) = answer else {
                if std::mem::replace(&mut asked_again, true) {
                    return Err(Error::invalid(
                        "the model's reply was not the JSON that it was asked for, though it was asked again",
                    ));
                }
                conversation.say("That was not one complete JSON object in the schema. Answer with that alone.")?;
                continue;
            };
            let calls = actions.iter().flat_map(|(list, tool)| {
                answer[list].as_array().into_iter().flatten().map(|call| tool.call(call.clone()))
            });
            let mut errors: Vec<Error> = calls.filter_map(Result::err).collect();
            if errors.is_empty() {
                errors.extend((self.on_finish)().err());
            } else if std::mem::replace(&mut told_of_errors, true) {
                return Err(Error::invalid(format!("the model's answers could not be used: {}", errors[0].message)));
            }
            if let Some(error) = errors.iter().find(|error| error.kind == ErrorKind::Exhausted) {
                return Err(error.clone());
            }
            if errors.is_empty() {
                return Ok(());
            }
            let errors: Vec<String> = errors.into_iter().map(|error| error.message).collect();
            conversation.say(&format!(
                "All of that took effect, but for this:\n{}\nAnswer again, with only what is still to do.",
                errors.join("\n")
            ))?;
        }
        Err(Error::invalid(format!("the model did not finish in {} turns", self.turns)))
    }
}

fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).unwrap_or_default()
}

/// The one JSON object in `text` that `fits`, whatever prose or fences surround it. Of two
/// that differ, one may be an example or a quotation, and there is no telling which.
fn json_in(text: &str, fits: impl Fn(&Value) -> bool) -> Option<Value> {
    let (mut found, mut rest) = (None, text);
    while let Some(start) = rest.find('{') {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        match values.next()? {
            Ok(value) if fits(&value) && found.as_ref().is_some_and(|found| *found != value) => return None,
            Ok(value) if fits(&value) => found = Some(value),
            Err(error) if error.is_eof() => return None,
            _ => {}
        }
        rest = &rest[start + values.byte_offset().max(1)..];
    }
    found
}
