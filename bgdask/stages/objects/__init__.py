"""The second stage: a span's masks in, its objects out."""
