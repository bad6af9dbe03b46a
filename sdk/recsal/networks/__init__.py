"""Model and generator directories, and the networks that they hold."""
