"""Trains RecSal in PyTorch and writes the model directories that `recsal` loads."""
