"""Runs the cases of a corpus of .pto files as Ascend C on the host model, for a3 and for a5.

    PYTHONPATH=test python test/emitted/corpus.py FOLDER [--group GROUP] [--only TEXT]

FOLDER/index.json lists the cases. Each has a `name`, a `file`, an `arch`, an `entry`, `blocks`, `args`, `rtol`, `atol`
and `data`. That is an .npz with each buffer's first contents (`arg0`), its last if they differ (`want0`), and the
elements that count (`mask0`).
"""

import argparse
import json
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

from ptoc import PtoError
from support.chips import ARCHS, on_host_model, scheduled
from support.host_model.runner import ChipFault
from support.ops.case import batches

NOT_FOR_A3 = ("tile memory overflows", "add a gm_slot_buffer")


def check(kernel, case, data):
    arguments = [
        data[f"arg{index}"].view(getattr(ml_dtypes, given["buffer"], given["buffer"])).copy()
        if "buffer" in given
        else given["scalar"]
        for index, given in enumerate(case["args"])
    ]
    kernel(*arguments, blocks=case["blocks"])
    for index, found in enumerate(arguments):
        if isinstance(found, np.ndarray):
            counted = data.get(f"mask{index}", ...)
            found, wanted = found[counted], data.get(f"want{index}", data[f"arg{index}"]).view(found.dtype)[counted]
            if found.dtype.kind in "iub":
                np.testing.assert_array_equal(found, wanted)
            else:
                np.testing.assert_allclose(found.astype(float), wanted.astype(float), case["rtol"], case["atol"])


def fitting(folder, cases, arch):
    """Each case with its scheduled module. ptoc legalises a file for either arch, but a3 needs more of its author."""
    for case in cases:
        try:
            yield case, scheduled((folder / case["file"]).read_text("utf-8"), arch, case["entry"], is_portable=True)
        except PtoError as error:
            if (case["arch"], arch) != ("a5", "a3") or not any(words in error.message for words in NOT_FOR_A3):
                raise
            print(f"{case['name']} was written for a5, and does not fit a3")


def main(folder, group=None, only=""):
    cases, runs, failures = json.loads((folder / "index.json").read_text())["cases"], 0, 0
    cases = [case for case in cases if group in (None, case.get("group")) and only in case["file"]]
    for arch in ARCHS:
        for batch in batches(cases, 24):
            chosen = list(fitting(folder, batch, arch))
            for (case, _), kernel in zip(chosen, on_host_model([module for _, module in chosen], arch), strict=True):
                runs += 1
                try:
                    check(kernel, case, dict(np.load(folder / case["data"])))
                except (AssertionError, ChipFault) as error:
                    failures += 1
                    print(f"{case['name']} on {arch}: {error}", flush=True)
    print(f"host model, cases: {runs - failures} of {runs}")
    return int(failures > 0 or runs == 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--group", help="only cases of this group, such as vector")
    parser.add_argument("--only", default="", help="only cases whose file's path contains this")
    sys.exit(main(**vars(parser.parse_args())))
