//! Turns a forge's webhook into the work that it asks for.

mod events;
mod signature;
#[cfg(test)]
mod tests;

pub(crate) use events::{delivery_key, read};
pub(crate) use signature::{is_authentic, is_same_secret, is_signed, password_of};
