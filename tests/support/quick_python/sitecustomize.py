"""Loaded by pytest's own processes, and by every Python that a test starts.

Searching the SDK's objects for garbage, while importing and again at exit, is a quarter of the cost of
a short-lived server, and the tests start some two hundred.
"""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
