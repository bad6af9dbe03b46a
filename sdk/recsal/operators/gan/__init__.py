"""The GAN operator."""
