//! Gets a request answered: down its chain of models, with retries, within the budgets.
//!
//! Only overload and a refusal to answer pass a request on to the next model. Each attempt first reserves
//! the most that it can cost, from both the agent's budget and the review's.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use palisade_report::Usage;
use palisade_secrets::Masked;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tracing::Instrument;
use tracing::field::Empty;

use crate::answerer::Seat;
use crate::budget::{Amount, Budget, Caps};
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Objection};
use crate::meter::{Meter, PlannedCall};
use crate::model::Model;
use crate::price::Tokens;
use crate::protocol::{self, Draft, Ending};
use crate::routing::{Routing, RoutingError};
use crate::settings::Protocol;
use crate::types::{BYTES_PER_TOKEN, Error, Reply, Request};
use crate::{http, tidying};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(400);
/// A provider that asks for a longer wait is treated as down.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(90);
const MAX_WAIT_FOR_CACHE: Duration = Duration::from_secs(15);
/// Near a cap, replies are kept shorter, but never shorter than this.
const MIN_OUTPUT_TOKENS: u64 = 1000;

/// All of a review's access to models.
pub struct Gateway {
    /// The chain of models for each class and agent.
    pub routing: Routing,
    budget: Budget,
    meter: Option<Arc<dyn Meter>>,
    /// For each model and shared prefix, a channel that closes when the first reply to that prefix begins.
    cached_prefixes: Mutex<HashMap<(String, blake3::Hash), watch::Receiver<()>>>,
}

/// The run of an agent for which requests are sent.
pub(crate) struct Asker {
    pub budget: Budget,
    /// Where it is answered, if that is by no provider.
    pub seat: Option<Box<dyn Seat>>,
    /// What its requests have cost, those whose replies were set aside too.
    pub usage: Mutex<Usage>,
    /// The replies that were set aside, and that no later reply has taken along yet.
    pub set_aside: Mutex<Vec<Reply>>,
}

impl Asker {
    pub(crate) fn new(caps: Caps, seat: Option<Box<dyn Seat>>) -> Self {
        Self { budget: Budget::new(caps), seat, usage: Mutex::default(), set_aside: Mutex::default() }
    }

    fn put_aside(&self, reply: &Reply) {
        if !reply.is_only_thinking() {
            self.set_aside.lock().unwrap().push(reply.clone());
        }
    }
}

/// One model's reply, and how it ended.
pub(crate) struct Answer {
    pub reply: Reply,
    pub ending: Ending,
}

impl Gateway {
    /// A gateway that may spend up to `caps`. A cap in dollars needs a price for every model of a provider.
    pub fn new(routing: Routing, caps: Caps) -> Result<Self, RoutingError> {
        let gateway = Self { routing, budget: Budget::new(caps), meter: None, cached_prefixes: Mutex::default() };
        match gateway.unpriced_model() {
            Some(model) if caps.usd.is_some() => Err(RoutingError::NoPrice { model }),
            _ => Ok(gateway),
        }
    }

    /// The id of a provider's model that has no price, if any is in use.
    pub fn unpriced_model(&self) -> Option<String> {
        let unpriced = self.routing.models().find(|model| model.price.is_none() && model.endpoint().is_some());
        unpriced.map(|model| model.id.clone())
    }

    /// The same, with each call to a provider also subject to `meter`.
    pub fn metered_by(self, meter: Option<Arc<dyn Meter>>) -> Self {
        Self { meter, ..self }
    }

    /// Masks the providers' keys and all other credentials in every string of `document`, however they got there.
    pub fn mask<T: Serialize + DeserializeOwned>(&self, document: T) -> Masked<T> {
        Masked::document_with(document, |text| self.redact(text))
    }

    /// `text` without any credential that the gateway holds.
    fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        let mut providers = HashSet::new();
        for endpoint in self.routing.models().filter_map(|model| model.endpoint()) {
            if providers.insert(Arc::as_ptr(&endpoint.provider)) {
                text = endpoint.provider.redact(&text);
            }
        }
        text
    }

    /// Asks the models of `chain` in order, until one is not overloaded and does not refuse.
    pub(crate) async fn send(&self, chain: &[Arc<Model>], request: &Request, asker: &Asker) -> Result<Reply, Error> {
        let mut reasons = Vec::new();
        let mut refusal: Option<Reply> = None;
        for (index, model) in chain.iter().enumerate() {
            if !model.breaker.admits(Instant::now()) {
                reasons.push(format!("{} kept failing, and is left alone for now", model.id));
                continue;
            }
            let failure = match self.send_with_retries(model, request, asker, &chain[index + 1..]).await {
                Ok(Answer { reply, ending }) => {
                    model.breaker.succeeded();
                    if ending != Ending::Refused {
                        return Ok(reply);
                    }
                    asker.put_aside(&reply);
                    refusal = Some(Reply { text: String::new(), abandoned_calls: Vec::new(), ..reply });
                    continue;
                }
                Err(failure) => failure,
            };
            match &failure.error {
                Error::NoTools(_) => model.refuses_tools.store(true, Ordering::Relaxed),
                Error::Overflow(_) => model.overflowed(request.bytes()),
                Error::Overloaded(_) => model.breaker.failed(Instant::now()),
                _ => {}
            }
            if !matches!(failure.error, Error::Overloaded(_)) && failure.objection != Some(Objection::Content) {
                return Err(failure.error);
            }
            reasons.push(failure.error.to_string());
        }
        refusal.ok_or_else(|| Error::Overloaded(reasons.join("; ")))
    }

    /// Asks one model. If that is overloaded and one of `fallbacks` can take over, it is not asked again.
    async fn send_with_retries(
        &self,
        model: &Model,
        request: &Request,
        asker: &Asker,
        fallbacks: &[Arc<Model>],
    ) -> Result<Answer, Failure> {
        let attempts = model.endpoint().map_or(1, |endpoint| endpoint.provider.attempts);
        let backoff =
            ExponentialBuilder::new().with_min_delay(FIRST_RETRY_DELAY).with_jitter().with_max_times(attempts - 1);
        let should_fail_over = |failure: &Failure| {
            matches!(failure.error, Error::Overloaded(_))
                && fallbacks.iter().any(|fallback| !fallback.breaker.is_resting(Instant::now()))
        };
        (|| self.send_adapting(model, request, asker))
            .retry(backoff)
            .when(|failure| failure.is_retryable && !should_fail_over(failure))
            .adjust(retry_delay)
            .notify(|_, delay| tracing::info!(model = model.id, ?delay, "trying a model again"))
            .await
    }

    /// Asks one model, and asks again at once wherever a changed request will fare better.
    ///
    /// This ends, because each extra is left out once, and the limit on output is bounded on both sides.
    pub(crate) async fn send_adapting(
        &self,
        model: &Model,
        request: &Request,
        asker: &Asker,
    ) -> Result<Answer, Failure> {
        let input_bytes = request.bytes();
        let mut has_renewed = false;
        loop {
            let max_output = self.affordable_output(model, input_bytes, &asker.budget);
            let span = tracing::info_span!("model_call", model = model.id, input_tokens = Empty, output_tokens = Empty);
            let failure = match self.attempt(model, request, max_output, asker).instrument(span).await {
                Ok(answer) if answer.ending == Ending::CutOff => {
                    model.output_limit.reached(max_output);
                    let has_more_room = self.affordable_output(model, input_bytes, &asker.budget) > max_output;
                    // A reply that had begun to say something goes to the agent, so that no finding in it is lost.
                    if has_more_room && answer.reply.is_only_thinking() {
                        continue;
                    }
                    return Ok(answer);
                }
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let Some(endpoint) = model.endpoint() else { return Err(failure) };
            match (failure.objection, &endpoint.provider.credentials) {
                (Some(Objection::Extra(extra)), _) => endpoint.leave_out(extra),
                (Some(Objection::OutputLimit), _) if model.output_limit.refused(max_output) => {}
                (Some(Objection::Length), _)
                    if max_output > model.output_limit.initial && model.output_limit.refused(max_output) => {}
                (Some(Objection::Credential), Some(credentials)) if !has_renewed && credentials.renew().await => {
                    has_renewed = true;
                }
                _ => return Err(failure),
            }
        }
    }

    async fn attempt(
        &self,
        model: &Model,
        request: &Request,
        max_output: u64,
        asker: &Asker,
    ) -> Result<Answer, Failure> {
        let input_bytes = request.bytes();
        if !request.tools.is_empty() && model.refuses_tools.load(Ordering::Relaxed) {
            return Err(Error::NoTools(format!("{} takes no tools", model.id)).into());
        }
        if input_bytes > model.room() {
            let tokens = input_bytes / BYTES_PER_TOKEN;
            let message = format!("a request of about {tokens} tokens does not fit the `context` of {}", model.id);
            return Err(Error::Overflow(message).into());
        }
        let (mut cache_guard, _permit) = match model.endpoint() {
            Some(endpoint) => (self.wait_for_cache(endpoint, request).await, Some(endpoint.provider.admit().await)),
            None => (None, None),
        };

        let worst_cost = worst_cost(model, input_bytes, max_output);
        let agent_reservation = asker.budget.reserve(worst_cost).await.map_err(|_| Error::AgentBudget)?;
        let review_reservation = match self.budget.reserve(worst_cost).await {
            Ok(reservation) => reservation,
            Err(cap) => {
                agent_reservation.settle(Amount::default());
                return Err(Error::ReviewBudget(cap.setting().to_owned()).into());
            }
        };

        let metered_call = match self.ask_meter(model, worst_cost).await {
            Ok(call) => call,
            Err(reason) => {
                agent_reservation.settle(Amount::default());
                review_reservation.settle(Amount::default());
                return Err(Error::SharedBudget(reason).into());
            }
        };

        let mut draft = Draft::default();
        let outcome = match (model.endpoint(), &asker.seat) {
            (Some(endpoint), _) => {
                let extras = endpoint.extras();
                let body = self.redact(&protocol::body(endpoint, request, max_output, &extras).to_string());
                let outcome = http::post(endpoint, &extras, body, &mut draft, || drop(cache_guard.take())).await;
                outcome.inspect_err(|_| protocol::salvage(&mut draft, endpoint.protocol))
            }
            (None, Some(seat)) => {
                seat.answer(request).await.map(|reply| draft = Draft::of_whole(reply)).map_err(Failure::from)
            }
            (None, None) => Err(Error::Failed(format!("{} answers only agents", model.id)).into()),
        };
        let was_counted = draft.tokens.is_some();
        let answer = finish(model, request, draft);
        let usage = answer.reply.usage;
        if outcome.is_ok() || was_counted {
            *asker.usage.lock().unwrap() += usage;
        }
        let cost = match &outcome {
            Ok(()) => Amount { tokens: usage.tokens(), usd: usage.cost_usd.unwrap_or(0.0) },
            Err(failure) if failure.may_be_billed => worst_cost,
            Err(_) => Amount::default(),
        };
        let result = match outcome {
            Ok(()) => Ok(answer),
            Err(failure) => {
                asker.put_aside(&answer.reply);
                Err(failure)
            }
        };
        agent_reservation.settle(cost);
        review_reservation.settle(cost);
        if let (Some(meter), Some(call)) = (&self.meter, metered_call) {
            let pause = result.as_ref().err().and_then(|failure| failure.retry_after);
            meter.settle(call, cost, pause.map(|pause| pause.min(MAX_RETRY_DELAY)));
        }
        result
    }

    /// Waits until the meter admits a call to `model`, if there is a meter and the model has a provider.
    async fn ask_meter(&self, model: &Model, worst_cost: Amount) -> Result<Option<u64>, String> {
        let (Some(meter), Some(endpoint)) = (&self.meter, model.endpoint()) else { return Ok(None) };
        let call = PlannedCall {
            model: model.id.clone(),
            concurrency: endpoint.provider.concurrency,
            requests_per_minute: endpoint.provider.requests_per_minute,
            worst_cost,
            has_price: model.price.is_some(),
        };
        meter.admit(call).await.map(Some)
    }

    /// The limit to set on the reply's tokens: the model's own, halved until both budgets could pay for it.
    fn affordable_output(&self, model: &Model, input_bytes: u64, agent_budget: &Budget) -> u64 {
        let mut max_output = model.max_output(input_bytes);
        while max_output / 2 >= MIN_OUTPUT_TOKENS {
            let cost = worst_cost(model, input_bytes, max_output);
            if agent_budget.could_afford(cost) && self.budget.could_afford(cost) {
                break;
            }
            max_output /= 2;
        }
        max_output
    }

    /// Holds a request back until the provider has cached the prefix that it shares with an earlier one.
    ///
    /// Anthropic's models serve a cached prefix only once the reply that wrote it has begun. So the first
    /// request with a prefix gets a guard to drop at that moment, and the others wait for that here.
    async fn wait_for_cache(&self, model: &Endpoint, request: &Request) -> Option<watch::Sender<()>> {
        if !matches!(model.protocol, Protocol::Anthropic | Protocol::Converse) {
            return None;
        }
        let key = (model.id.clone(), blake3::hash(request.shared_text()?.as_bytes()));
        let mut first_reply = match self.cached_prefixes.lock().unwrap().entry(key) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                let (guard, receiver) = watch::channel(());
                entry.insert(receiver);
                return Some(guard);
            }
        };
        // Nothing is ever sent, so this ends when the guard is dropped or the time is up.
        let _ = tokio::time::timeout(MAX_WAIT_FOR_CACHE, first_reply.changed()).await;
        None
    }
}

/// How long to wait before the next attempt, if there is to be one. `backoff` is `None` once attempts are spent.
fn retry_delay(failure: &Failure, backoff: Option<Duration>) -> Option<Duration> {
    let delay = failure.retry_after.unwrap_or(backoff?);
    if delay <= MAX_RETRY_DELAY { Some(delay) } else { None }
}

/// The most that a request can cost. No tokenizer makes more tokens than there are bytes.
fn worst_cost(model: &Model, input_bytes: u64, max_output: u64) -> Amount {
    Amount {
        tokens: input_bytes + max_output,
        usd: model.price.map_or(0.0, |price| price.worst(input_bytes, max_output)),
    }
}

/// Tidies a reply, and prices it.
fn finish(model: &Model, request: &Request, draft: Draft) -> Answer {
    let (mut reply, ending) = (draft.reply, draft.ending);
    // Some servers do not count tokens, so then they are estimated.
    let tokens = draft.tokens.unwrap_or_else(|| Tokens {
        input: request.bytes() / BYTES_PER_TOKEN,
        output: reply.bytes() / BYTES_PER_TOKEN,
        ..Tokens::default()
    });
    tracing::Span::current().record("input_tokens", tokens.input).record("output_tokens", tokens.output);
    reply.complete = ending == Ending::Complete;
    tidying::tidy(&mut reply, request);
    let usage = Usage {
        input_tokens: tokens.input,
        cached_tokens: tokens.cached,
        output_tokens: tokens.output,
        cost_usd: model.price.map(|price| price.of(tokens)),
        calls: 1,
    };
    Answer { reply: Reply { model: model.id.clone(), usage, ..reply }, ending }
}
