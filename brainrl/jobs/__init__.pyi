from .localizing import localize as localize
