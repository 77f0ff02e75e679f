"""Kernels that every family uses: checks, hashes of rows, quantiles and threads."""
