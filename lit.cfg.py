"""Configures lit, so that `lit test/` runs the .mlir and .pto files that have RUN lines."""

import os
import sysconfig
from pathlib import Path

import lit.formats

config = globals()["config"]  # lit provides it
root = Path(__file__).resolve().parent

config.name = "ptoc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".pto"]
config.excludes = [".venv", ".cache", "build", "docs", "examples", "inputs", "interop", "src"]
config.test_source_root = str(root)
config.test_exec_root = str(root / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
config.environment["PTOC_CACHE_DIR"] = str(root / "build" / "lit" / "cache")
config.substitutions.append(
    ("PTO_ROUNDTRIP", "pto-opt %s --split-input-file | pto-opt --split-input-file | filecheck %s")
)
