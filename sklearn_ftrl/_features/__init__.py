"""How the user's X becomes the matrix that a model reads."""
