"""Learn from raters who disagree.

Each name is imported on first use, so that a script pays only for what it calls.
"""

import lazy_loader

__version__ = "0.4.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
