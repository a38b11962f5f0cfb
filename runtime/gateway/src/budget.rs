//! Hard caps on tokens and dollars. Each call reserves the most that it can cost before it is
//! sent, so the caps hold however many run at once.

use tokio::sync::watch;

/// What may be spent.
#[derive(Debug, Clone, Copy, Default)]
pub struct Caps {
    /// Input and output tokens.
    pub tokens: Option<u64>,
    /// US dollars.
    pub usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Amount {
    pub tokens: u64,
    pub usd: f64,
}

#[derive(Default)]
struct Ledger {
    spent: Amount,
    reserved: Amount,
    open: usize,
}

/// Caps, and what has been spent against them.
pub struct Budget {
    pub(crate) caps: Caps,
    ledger: watch::Sender<Ledger>,
}

/// Dropped without being settled, it counts as spent: the request may have been billed.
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
    fn exceeded(&self, amounts: &[Amount]) -> Option<&'static str> {
        if self.caps.tokens.is_some_and(|cap| amounts.iter().map(|amount| amount.tokens).sum::<u64>() > cap) {
            return Some("tokens");
        }
        self.caps.usd.is_some_and(|cap| amounts.iter().map(|amount| amount.usd).sum::<f64>() > cap).then_some("usd")
    }

    /// Whether `amount` would fit if every call in flight turned out to be free.
    pub(crate) fn could_afford(&self, amount: Amount) -> bool {
        self.exceeded(&[self.ledger.borrow().spent, amount]).is_none()
    }

    /// Reserves `amount`, waiting for calls in flight if they may leave enough, or names the cap.
    pub(crate) async fn reserve(&self, amount: Amount) -> Result<Reservation<'_>, &'static str> {
        let mut changes = self.ledger.subscribe();
        loop {
            let mut result = None;
            self.ledger.send_if_modified(|ledger| {
                if let Some(cap) = self.exceeded(&[ledger.spent, amount]) {
                    result = Some(Err(cap));
                } else if ledger.open == 0 || self.exceeded(&[ledger.spent, ledger.reserved, amount]).is_none() {
                    ledger.reserved.tokens += amount.tokens;
                    ledger.reserved.usd += amount.usd;
                    ledger.open += 1;
                    result = Some(Ok(()));
                }
                false
            });
            match result {
                Some(result) => return result.map(|()| Reservation { budget: self, reserved: amount, cost: amount }),
                None => drop(changes.changed().await),
            }
        }
    }
}

impl Reservation<'_> {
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
            ledger.open -= 1;
        });
    }
}
