"""Loads abreast's preload, and then the sitecustomize that this file hides, if there is one.

Every Python that the app starts reads this file, however old it is.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 10) and "ABREAST_PRELOAD" in os.environ:
        __import__("_abreast_preload")
except Exception:
    # The app must run anyway. Calls that are not seen are never passed.
    pass

sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _here]
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    sys.modules["sitecustomize"] = _this
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
