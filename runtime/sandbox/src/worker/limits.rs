//! The memory limit, and the record of what a guest was refused.

use std::sync::{Arc, Mutex};

use palisade_report::Denial;
use wasmtime::{ResourceLimiter, Result};

/// Where every part of one run notes its refusals.
#[derive(Clone, Default)]
pub(crate) struct Denials(Arc<Mutex<Vec<Denial>>>);

impl Denials {
    pub(crate) fn record(&self, denial: Denial) {
        denial.add_to(&mut self.0.lock().unwrap());
    }

    pub(super) fn take(&self) -> Vec<Denial> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("out of memory")]
pub(super) struct OutOfMemory;

/// Wasmtime's own limiter bounds each memory and table apart; this one bounds their sum.
pub(super) struct MemoryLimit {
    pub left: u64,
}

impl MemoryLimit {
    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let more = desired.saturating_sub(current).saturating_mul(unit);
        self.left = self.left.checked_sub(more as u64).ok_or(OutOfMemory)?;
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        256
    }

    /// Each one reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        32
    }
}
