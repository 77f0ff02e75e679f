"""Weighted quantiles of columns: exact tallies, mergeable summaries, and cuts."""
