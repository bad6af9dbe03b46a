"""The warp operator."""
