"""Fakes of the GPU libraries. They execute on the CPU, and reject what the real ones reject."""
