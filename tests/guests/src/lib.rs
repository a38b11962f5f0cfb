//! Hostile guests for the isolation tests.
