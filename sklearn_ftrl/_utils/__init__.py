"""Input and parameter checks, threads and progress."""
