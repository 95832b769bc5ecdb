"""The background model, the classifier and its training."""
