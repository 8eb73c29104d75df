"""Queues and signals that are refused before anything runs. Each case is one edit to a kernel that is accepted."""

import pytest

import ptoc
from support.mixed_programs import CASES

_QUEUE = "pto.aiv_initialize_pipe {id = 0, dir_mask = 1, slot_size = 8192, slot_num = 8"
_POP = "pto.tpop_from_aic {id = 0, split = 1}"
_BUFFER = '{name = "vec0", size = 64, location = #pto.address_space<vec>, auto = true} -> i32'
_OPERANDS = "(gm_slot_buffer = %slots : !pto.ptr<f32>, c2v_consumer_buf = %vec0 : i32)"
_MORE = "".join(f"pto.aiv_initialize_pipe {{id = {n}, dir_mask = 1, slot_size = 32}} {_OPERANDS}\n" for n in range(9))

FAULTS = {
    "direction mask": (_QUEUE, _QUEUE.replace("mask = 1", "mask = 4"), "expected a dir_mask of 1"),
    "no slots": (_QUEUE, _QUEUE.replace("num = 8", "num = 0"), "expected a slot_num of at least 1"),
    "local slots": (_QUEUE, f"{_QUEUE}, local_slot_num = 9", "at most the queue's 8 slots"),
    "no buffer": (", c2v_consumer_buf = %vec0 : i32", "", "expected a c2v_consumer_buf"),
    "no global slots": ("gm_slot_buffer = %slots : !pto.ptr<f32>, ", "", "add a gm_slot_buffer"),
    "sizes differ": (_QUEUE, _QUEUE.replace("8192", "4096"), "disagree: slot_size is 4096 here"),
    "same id": (_QUEUE, f"{_QUEUE}}} {_OPERANDS}\n{_QUEUE}", "already has a queue with id = 0"),
    "nine rings": (_QUEUE, _MORE + _QUEUE, "none are left"),
    "unknown id": (_POP, _POP.replace("id = 0", "id = 3"), "declares no queue with id = 3"),
    "unknown split": (_POP, _POP.replace("split = 1", "split = 5"), "expected a split from 0 to 4"),
    "whole and split": (_POP, _POP.replace("split = 1", "split = 0"), "both whole and split entries"),
    "nosplit": (_QUEUE, f"{_QUEUE}, nosplit = true", "both whole and split entries"),
    "wrong way": ("pto.tpush_to_aiv", "pto.tfree_from_aiv {split = 1}\npto.tpush_to_aiv", "dir_mask = 2 or 3, found 1"),
    "wrong core": ("pto.aic_initialize", "pto.aiv_initialize", "expected to be in a vector function or section"),
    "view of a tile's slot": (
        "pto.tpush_to_aiv",
        "%slot = pto.talloc_to_aiv {split = 1} -> !pto.tensor_view<8x8xf32>\npto.tpush_to_aiv",
        "needs a gm_slot_tensor",
    ),
    "unknown buffer": ('"vec0", peer_func', '"other", peer_func', "reserves a buffer called 'other'"),
    "same name": (_QUEUE, f"%again = pto.reserve_buffer {_BUFFER}\n{_QUEUE}", "found 'vec0' twice"),
    "no base": ("auto = true", "auto = false", "expected a base"),
    "flag id": (_QUEUE, f"pto.sync.set <PIPE_V>, 16 {{ffts_mode = 2 : i32}}\n{_QUEUE}", "a flag id from 0 to 15"),
    "signal mode": (_QUEUE, f"pto.sync.set <PIPE_V>, 5 {{ffts_mode = 3 : i32}}\n{_QUEUE}", "ffts_mode of 0, 1, 2 or 4"),
}


@pytest.mark.parametrize(("old", "new", "message"), FAULTS.values(), ids=FAULTS)
def test_fault_is_refused_at_a_line(old, new, message):
    text = CASES["to-vectors-rows"].make("a3").text
    assert old in text
    with pytest.raises(ptoc.PtoError, match=message) as raised:
        ptoc.compile(text.replace(old, new), "interp", arch="a3")
    assert raised.value.location is not None
