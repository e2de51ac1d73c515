"""Starts the hooks in each Python that the program runs, of any version, and then steps aside."""

import os
import sys

try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        import _unfuse

        _unfuse.install()
finally:
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]

# The installation may have one of its own, which this has hidden.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
