"""``python -m sklearn_ftrl``, which is the command ``sklearn-ftrl``."""

from sklearn_ftrl.cli import main

if __name__ == "__main__":
    main()
