from collections.abc import Callable
from typing import Any

import numpy as np

class Source: ...

class FunctionSource(Source):
    def __init__(
        self, sum_nodes: Callable[[np.ndarray, list[int]], tuple[np.ndarray, list[Any]]]
    ) -> None: ...
