"""The trees' kernels: bins, losses, histograms, splits and prediction."""
