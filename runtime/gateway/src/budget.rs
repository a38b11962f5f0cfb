//! Enforces hard caps on tokens and dollars.
//!
//! Each call reserves the most that it can cost before it is sent, and settles for its real cost
//! afterwards. So the caps hold however many calls run at once.

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

/// What may be spent.
#[derive(Debug, Clone, Copy, Default)]
pub struct Caps {
    /// Input and output tokens.
    pub tokens: Option<u64>,
    /// US dollars.
    pub usd: Option<f64>,
}

/// One of the [`Caps`].
#[derive(Debug, Clone, Copy)]
pub(crate) enum Cap {
    Tokens,
    Usd,
}

impl Cap {
    /// Its key under `[budget]`.
    pub(crate) fn setting(self) -> &'static str {
        match self {
            Self::Tokens => "tokens",
            Self::Usd => "usd",
        }
    }
}

/// A cost, in both of the units that can be capped.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Amount {
    /// Input and output tokens.
    pub tokens: u64,
    /// US dollars.
    pub usd: f64,
}

#[derive(Default)]
struct Ledger {
    spent: Amount,
    reserved: Amount,
    calls_in_flight: usize,
}

/// Caps, and what has been spent against them.
pub struct Budget {
    caps: Caps,
    /// A channel, so that a call can wait for another to settle.
    ledger: watch::Sender<Ledger>,
}

/// An amount that is set aside for one call.
///
/// If it is dropped without being settled, all of it counts as spent, since the request may have been billed.
pub(crate) struct Reservation<'a> {
    budget: &'a Budget,
    reserved: Amount,
    cost: Amount,
}

impl Budget {
    /// A budget of which nothing is spent.
    pub fn new(caps: Caps) -> Self {
        Self { caps, ledger: watch::Sender::default() }
    }

    /// The cap that `amounts` together would exceed.
    fn exceeded(&self, amounts: &[Amount]) -> Option<Cap> {
        let tokens: u64 = amounts.iter().map(|amount| amount.tokens).sum();
        let usd: f64 = amounts.iter().map(|amount| amount.usd).sum();
        if self.caps.tokens.is_some_and(|cap| tokens > cap) {
            Some(Cap::Tokens)
        } else if self.caps.usd.is_some_and(|cap| usd > cap) {
            Some(Cap::Usd)
        } else {
            None
        }
    }

    /// Whether `amount` would fit if every call in flight turned out to be free.
    pub(crate) fn could_afford(&self, amount: Amount) -> bool {
        self.exceeded(&[self.ledger.borrow().spent, amount]).is_none()
    }

    /// Reserves `amount`, waiting for calls in flight if they may leave enough, or names the cap.
    pub(crate) async fn reserve(&self, amount: Amount) -> Result<Reservation<'_>, Cap> {
        let mut settlements = self.ledger.subscribe();
        loop {
            let mut result = None;
            self.ledger.send_if_modified(|ledger| {
                if let Some(cap) = self.exceeded(&[ledger.spent, amount]) {
                    result = Some(Err(cap));
                } else if ledger.calls_in_flight == 0
                    || self.exceeded(&[ledger.spent, ledger.reserved, amount]).is_none()
                {
                    ledger.reserved.tokens += amount.tokens;
                    ledger.reserved.usd += amount.usd;
                    ledger.calls_in_flight += 1;
                    result = Some(Ok(()));
                }
                // A new reservation frees nothing, so the calls that wait are not woken.
                false
            });
            match result {
                Some(result) => return result.map(|()| Reservation { budget: self, reserved: amount, cost: amount }),
                None => drop(settlements.changed().await),
            }
        }
    }
}

impl Reservation<'_> {
    /// Counts `cost` as spent, and frees the rest.
    pub(crate) fn settle(mut self, cost: Amount) {
        self.cost = cost;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.ledger.send_modify(|ledger| {
            ledger.reserved.tokens -= self.reserved.tokens;
            ledger.reserved.usd -= self.reserved.usd;
            ledger.spent.tokens += self.cost.tokens;
            ledger.spent.usd += self.cost.usd;
            ledger.calls_in_flight -= 1;
        });
    }
}
