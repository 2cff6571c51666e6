"""One function per job. The command line and Slicer's worker only call these.

They load on first use, so that a job pays for no other job's imports. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
