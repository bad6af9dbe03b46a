"""Atomic writes, parallel mapping and fork safety."""
