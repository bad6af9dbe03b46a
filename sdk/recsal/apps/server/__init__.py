"""The HTTP service of `recsal serve`, and the studio page that it serves."""
