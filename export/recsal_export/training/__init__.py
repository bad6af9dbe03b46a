"""Losses, hyperparameters, the training loop and the run directory."""
