"""Array-level image geometry, resampling, color and morphology."""
