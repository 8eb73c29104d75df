"""Keeps the tests away from the user's cache and settings, and gives them a stand-in NPU."""

import os
import shutil
import tempfile

from support.cann.fixtures import cann_root, npu  # noqa: F401
from support.flags import slow_waits  # noqa: F401

for setting in ("PTOC_TARGET", "PTOC_ARCH", "PTOC_NUM_THREADS"):
    os.environ.pop(setting, None)
CACHE = os.environ["PTOC_CACHE_DIR"] = tempfile.mkdtemp(prefix="ptoc-test-cache-")


def pytest_unconfigure():
    shutil.rmtree(CACHE, ignore_errors=True)
