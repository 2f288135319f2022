"""Surefoot: commit to the right action chunk, and know the odds of success.

`__init__.pyi` lists the public names. Each is imported when it is first used.
"""

import lazy_loader

import surefoot.tasks  # noqa: F401  (registers the built-in environments)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
