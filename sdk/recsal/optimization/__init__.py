"""Gradient-based optimization of operator parameters."""
