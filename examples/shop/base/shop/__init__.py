"""A small shop for Palisade to review."""
