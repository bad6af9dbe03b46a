"""The container structure of each file format, and where it stores metadata."""
