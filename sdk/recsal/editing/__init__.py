"""From a photo and a mask to an edit."""
