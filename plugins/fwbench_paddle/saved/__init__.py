"""Reads a saved inference model in the host, without Paddle."""
