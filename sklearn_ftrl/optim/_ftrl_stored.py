"""The check of an `FTRLProximal` that comes from a file or a pickle."""

from collections.abc import Callable

import numpy as np

from sklearn_ftrl._utils.persistence import Persistent, require


class PersistentOptimizer(Persistent):
    """Checks the settings, and that the three arrays agree."""

    _check_settings: Callable[..., object]

    def _check_state(self) -> None:
        state = vars(self)
        self._check_settings()
        for name in ("weights", "z", "n"):
            array = state[name]
            require(
                isinstance(array, np.ndarray)
                and array.dtype.kind == "f"
                and array.shape == state["weights"].shape,
                f"{name} is not an array of floats in the shape of the weights",
            )
