"""The command ``sklearn-ftrl``: from a file to a model, and to its predictions."""

import io
import sys
import warnings
from collections.abc import Sequence

from sklearn_ftrl.cli._options import make_parser

__all__ = ["main"]

# What the package and the readers of files raise, with a message for the user.
USER_ERRORS = (ImportError, MemoryError, OSError, TypeError, ValueError)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A fault in the files or the options ends the process with one line."""
    options = make_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may be in any script.
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.showwarning = lambda message, *_: print(
            f"Warning: {message}", file=sys.stderr
        )
        try:
            options.run(options)
        except BrokenPipeError:  # The reader, such as head, has had enough.
            sys.exit(1)
        except USER_ERRORS as error:
            sys.exit(f"Error: {' '.join(str(error).split())}")
        except KeyboardInterrupt:
            sys.exit(130)
