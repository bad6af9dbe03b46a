"""Masks grouped into the regions of an edit."""
