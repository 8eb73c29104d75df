"""Mixed kernels on the targets that run loops."""

import re

import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.dialects.printing import to_text
from ptoc.lowering.pipelines import Stage, lower
from ptoc.tools.run import main as pto_run
from support.mixed_programs import CASES, across_blocks, raw_signals, slot_views, to_cube, to_vectors
from support.ops.case import IS_EXHAUSTIVE
from support.tile_text import function, on_cpu_and_interp


def runs():
    """By default the cases take turns among the archs and the targets."""
    for turn, (name, case) in enumerate(CASES.items()):
        if IS_EXHAUSTIVE:
            yield from ((name, target, arch) for target in ("cpu", "interp") for arch in case.archs)
        else:
            yield name, "cpu" if turn % 3 == 2 else "interp", case.archs[turn % len(case.archs)]


def run(program, target, arch):
    arguments = program.arguments()
    ptoc.compile(program.text, target, arch=arch, entry="kernel")(*arguments, blocks=program.blocks)
    program.check(arguments)


def edited(program, pattern, replacement):
    text, count = re.subn(pattern, replacement, program.text)
    assert count
    return program._replace(text=text)


def loops_of(text):
    return to_text(lower(parse(text), Stage.LOOPS))


def fault_of(program, arch, target="interp"):
    """The error, and the op at each line that it names."""
    with pytest.raises(ptoc.PtoError) as raised:
        run(program, target, arch)
    lines = [program.text.splitlines()[each.location.line - 1] for each in (raised.value, *raised.value.notes)]
    return raised.value, [re.search(r"pto\.([\w.]+)", line)[1] for line in lines]


@pytest.mark.parametrize(("name", "target", "arch"), list(runs()))
def test_values(name, target, arch):
    run(CASES[name].make(arch), target, arch)


def test_the_compiler_places_slots_whose_address_is_not_a_constant():
    address = "%block = pto.get_block_idx\n%vec0 = arith.trunci %block : i64 to i32"
    run(edited(to_vectors("a5", 1, steps=3, blocks=2), r"%vec0 = .*", address), "interp", "a5")


def test_a_view_may_name_the_slots_of_tiles():
    view = "%all = pto.make_tensor_view %slots, shape = [%c32], strides = [%c1] : !pto.tensor_view<?xf32>"
    declaration = rf"{view}\n\1(gm_slot_tensor = %all : !pto.tensor_view<?xf32>"
    run(edited(to_vectors("a3", 1, steps=3), r"(pto.ai.*)\(gm_slot_buffer [^,]*", declaration), "sim", "a3")


@on_cpu_and_interp
def test_a_while_loop_keeps_what_it_carries_while_its_core_waits(target):
    loop = r"""scf.while (%at = \1) : (index) -> index {
      %more = arith.cmpi slt, %at, \2 : index
      scf.condition(%more) %at : index
    } do {
    ^body(%row: index):\3
      %next = arith.addi %row, %c32 : index
      scf.yield %next : index
    }
    return"""
    program = to_vectors("a5", 1, slots=1, blocks=7)
    run(
        edited(program, r"(?s)scf.for %row = (\S+) to (\S+) step %c32 \{(.*?)\}\s*return", f"%end = {loop}"),
        target,
        "a5",
    )


def test_the_blocks_of_a_group_add_atomically():
    program = to_cube("a3", 1, steps=1, blocks=6)
    program = edited(program, r"(pto.tstore.*)", r"\1 {atomicType = #pto<atomic_type atomic_add>}")
    program = edited(program, r"offsets = \[%row, %c0\]", "offsets = [%c0, %c0]")
    expected = program.before.copy()
    expected[:32] += program.expected.reshape(6, 32, 32).sum(0)
    run(program._replace(expected=expected), "cpu", "a3")


def test_a_kernel_of_vector_cores_alone_waits_for_all_blocks():
    body = """%id = pto.get_block_idx
    %block = arith.index_cast %id : i64 to index
    %own = arith.muli %block, %c8 : index
    %mirrored = arith.subi %c32, %own : index
    %t = pto.alloc_tile : !T<1x8xf32>
    load %t, %x at %own
    pto.syncall() mode = #pto.sync_all_mode<hard>, core_type = #pto.sync_core_type<aiv_only>
    store %t, %x at %mirrored"""
    x = np.arange(40, dtype=np.float32)
    ptoc.compile(function("%x: !pto.ptr<f32>", body))(x, blocks=5)
    np.testing.assert_array_equal(x.reshape(5, 8), np.arange(40).reshape(5, 8)[::-1])


def test_the_loops_print_and_run_again():
    program = CASES["attention"].make("a3")
    run(program._replace(text=loops_of(program.text)), "cpu", "a3")


def test_loops_that_were_printed_still_report_a_deadlock():
    program = edited(to_vectors("a3", 1), r"pto.tpush.*", "")
    with pytest.raises(ptoc.HazardError, match="vector core 0 waits for an entry of queue 0"):
        run(program._replace(text=loops_of(program.text)), "interp", "a3")


def test_pto_run_launches_a_pair_and_fills_in_the_subblock(tmp_path):
    program = edited(to_vectors("a3", 1, steps=1), r"(@kernel_aiv\(.*)\) attr", r"\1, %subblock: i32) attr")
    program = edited(program, r"pto.get_subblock_idx", "arith.extsi %subblock : i32 to i64")
    (path := tmp_path / "pair.pto").write_text(program.text)
    files = [tmp_path / f"{position}.npy" for position in range(4)]
    for file, array in zip(files, program.arguments(), strict=True):
        np.save(file, array)
    assert not pto_run([str(path), *map(str, files), "--target", "interp", "-o", str(tmp_path)])
    program.check([np.load(tmp_path / "arg3.npy")])


@on_cpu_and_interp
def test_a_deadlock_names_the_line_of_each_core(target):
    error, ops = fault_of(edited(to_vectors("a5", 1), r"pto.tfree.*", ""), "a5", target)
    assert isinstance(error, ptoc.HazardError)
    assert error.message.startswith("deadlock: the cube core waits for a free slot in queue 0")
    assert ops == ["tpush_to_aiv", "tpop_from_aic", "tpop_from_aic"]


def test_a_signal_that_is_never_set_is_a_deadlock():
    error, ops = fault_of(edited(raw_signals("a3"), r"pto.sync.set <PIPE_MTE2>.*", ""), "a3")
    assert "the cube core waits for flag 1" in error.message
    assert ops == ["sync.wait"] * 3


def test_a_syncall_that_the_cube_skips_is_a_deadlock():
    error, ops = fault_of(edited(across_blocks("a3"), r"pto.syncall.*(\s*return)", r"\1"), "a3")
    assert "vector core 0 waits for the other cores of all blocks" in error.message
    assert ops == ["syncall"] * 2


def test_blocks_that_wait_for_one_another_have_to_fit_on_the_chip():
    with pytest.raises(ptoc.PtoError, match=r"runs on at most \d+ of them"):
        run(across_blocks("a3", blocks=100), "interp", "a3")


def test_each_block_needs_slots_of_its_own():
    program = to_vectors("a3", 1, steps=2, blocks=2)
    a, b, slots = program.inputs
    error, ops = fault_of(program._replace(inputs=[a, b, slots[:-1]]), "a3")
    assert "outside the array passed for" in error.message
    assert ops == ["tpush_to_aiv"]


_FREE_FIRST = r"(pto.tadd.*)\n(.*tfree.*)", r"\2\n\1"
_POP_TWICE = r"(%e\d+) (= pto.tpop.*)", r"\1 \2\n%second \2"
_SMALL_SLOTS = r"slot_size = (8192|4096)", "slot_size = 2048"
_NARROW_POP = r"<vec, 16x64xf32>", "<vec, 32x32xf32>"

MISUSES = {
    "use after free": (to_vectors, "a5", {}, _FREE_FIRST, "tadd", "after its tfree"),
    "free twice": (to_vectors, "a5", {}, (r"(pto.tfree.*)", r"\1\n\1"), "tfree_from_aic", "no entry left"),
    "overwritten": (to_vectors, "a3", {"keys": ", local_slot_num = 1"}, _POP_TWICE, "tadd", "a later pop"),
    "large entry": (to_vectors, "a3", {}, _SMALL_SLOTS, "tpush_to_aiv", "larger than its slot"),
    "large direct entry": (to_vectors, "a5", {}, _SMALL_SLOTS, "tpush_to_aiv", "larger than its slot"),
    "large view": (slot_views, "a3", {}, _SMALL_SLOTS, "talloc_to_aiv", "larger than its slot"),
    "pitch": (to_vectors, "a3", {}, _NARROW_POP, "tpop_from_aic", "another pitch"),
    "direct pitch": (to_vectors, "a5", {}, _NARROW_POP, "tpop_from_aic", "another pitch"),
    "layout": (to_cube, "a5", {}, (r"(<vec, 16x64xf16), blayout[^>]*", r"\1"), "tpop_from_aiv", "layout"),
    "store after push": (slot_views, "a5", {}, (r"(pto.tstore.*)\n(.*tpush.*)", r"\2\n\1"), "tstore", "after its push"),
}


@pytest.mark.parametrize(("make", "arch", "keywords", "edit", "op", "message"), MISUSES.values(), ids=MISUSES)
def test_misuse_is_an_error_at_its_line(make, arch, keywords, edit, op, message):
    error, ops = fault_of(edited(make(arch, 1, **keywords), *edit), arch)
    assert message in error.message
    assert ops == [op]
