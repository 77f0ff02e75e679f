from typing import Any

class EntrySummer:
    def __init__(self, binned: Any, n_words: int, n_threads: int) -> None: ...
