"""One recording: video, images or arrays in, frames out."""
