"""Applications built on the SDK: the `recsal` command, batch jobs and the HTTP service."""
