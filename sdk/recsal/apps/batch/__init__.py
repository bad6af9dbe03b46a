"""Batch jobs: one output for each photo in a set of files, directories and glob patterns."""
