from .localizing import localize as localize
from .listing import list_models as list_models
