"""One plain function for each stage and unit of work. Nothing here knows Dask."""
