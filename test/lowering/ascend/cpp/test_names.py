"""Any name becomes an identifier that is safe, and that no other name becomes."""

import re

import numpy as np

from ptoc.embedding import emit, parse
from ptoc.lowering.ascend.cpp.names import Names
from support.awkward_names import NAMES, kernel_with_awkward_names
from support.host_model.runner import load


def test_names_stay_apart():
    names, wanted = Names(), [*NAMES, *NAMES, "", "_", "__x", "变量", "a b", "a_b", "a__b", "1"]
    claimed = [*map(names.claim, wanted)]
    assert len(set(claimed)) == len(wanted)
    assert [name for name in claimed if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*_?", name)] == []


def test_a_name_is_free_again_after_its_scope():
    names = Names(["taken"])
    with names.scope():
        inner = [names.claim("x"), names.claim("x"), names.claim("taken")]
    assert (inner, names.claim("x")) == (["x", "x_1", "taken_1"], "x")


def test_ascend_c_with_awkward_names_compiles_and_runs():
    (library,) = load([emit(parse(kernel_with_awkward_names()), "ascendc")], "a3")
    library.launch("main", [x := np.zeros(8, np.float32)])
    np.testing.assert_array_equal(x, len(NAMES))
