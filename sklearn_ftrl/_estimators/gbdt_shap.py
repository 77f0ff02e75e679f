class TreeShapMixin:
    pass
