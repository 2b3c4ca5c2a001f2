"""What abreast loads into a Python app. It only reports and holds, and judges nothing.

src/preload/protocol.ts describes the settings and the reports.
"""

from . import adapters, requests, waits
from .calls import accept
from .patches import install

__all__ = ["accept"]

install([*waits.PATCHES, *requests.PATCHES, *adapters.PATCHES])
