"""Object selection, subject detection and distraction proposals."""
