"""Runs Python tests and scripts inside WASI."""
