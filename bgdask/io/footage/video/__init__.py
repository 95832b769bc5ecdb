"""One video file: its packets, their times and damage, and its frames by number."""
