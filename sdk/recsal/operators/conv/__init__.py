"""The conv operator."""
