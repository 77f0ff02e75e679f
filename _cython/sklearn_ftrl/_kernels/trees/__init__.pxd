# Lets Cython resolve cimports by package path.
