"""The first stage: a span's frames in, its masks out."""
