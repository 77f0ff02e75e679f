"""From feature values to the bins that histograms count."""
