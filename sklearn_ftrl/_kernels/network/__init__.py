"""The network's kernels, and Rprop's step."""
