"""What all the families share: rows, checks, the steps of a fit, and stored state."""
