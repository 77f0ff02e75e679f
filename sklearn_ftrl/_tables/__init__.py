"""From raw input to what the learners read: sketches, bins, categories, batches."""
