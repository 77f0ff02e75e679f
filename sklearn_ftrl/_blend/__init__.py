"""A weighted blend of unlike models, from all three families."""
