"""Input and parameter checks, stored state, memory, threads and progress."""
