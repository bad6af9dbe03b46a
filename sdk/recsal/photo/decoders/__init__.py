"""Headers and upright pixels, from the library that decodes each format."""
