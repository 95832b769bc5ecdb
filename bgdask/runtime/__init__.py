"""Clusters, scheduling and progress: the only package that knows Dask."""
