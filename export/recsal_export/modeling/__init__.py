"""The RecSal network and its weights file."""
