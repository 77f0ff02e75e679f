class TreeBatchesMixin:
    pass
