"""Fitting the classifier to labelled sequences and to variations of them."""
