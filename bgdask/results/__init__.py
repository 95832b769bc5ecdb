"""Answers read from a store: events, exports and the report."""
