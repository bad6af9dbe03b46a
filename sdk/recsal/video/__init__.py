"""Propagation of an edit through the frames of a video."""
