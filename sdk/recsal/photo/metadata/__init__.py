"""Metadata standards, independent of the file format that contains them."""
