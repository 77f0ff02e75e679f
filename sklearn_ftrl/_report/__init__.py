"""What a fit made of each column, what it measured and what it chose, in words."""
