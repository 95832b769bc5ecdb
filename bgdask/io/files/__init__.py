"""Local and S3 locations, and the files that people write by hand."""
