"""The survey's Numba code: arrays in, arrays out."""
