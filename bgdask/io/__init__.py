"""Recordings, labelled sets and the store."""
