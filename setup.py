"""Refuses to build from a checkout without symlinks, which would give a wheel with no compiler in it."""

from pathlib import Path

from setuptools import setup

package = Path(__file__).parent / "src" / "ptoc"
folders = ("dialects", "lowering", "runtime")
if hollow := [name for name in folders if not (package / name / "__init__.py").is_file()]:
    raise SystemExit(
        f"error: in src/ptoc, {', '.join(hollow)} must link to the top-level folders of the same names. "
        "Clone again with `git clone -c core.symlinks=true`."
    )
setup()
