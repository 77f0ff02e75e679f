# Used by the grower only: it has no Python interface.
