"""Tests of Rprop and its networks."""
