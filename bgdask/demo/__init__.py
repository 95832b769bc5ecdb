"""A rendered street, and the demonstration that runs on it."""
