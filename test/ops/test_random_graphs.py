"""Random expression graphs over broadcast operands, on every target against the records."""

from typing import NamedTuple

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import ptoc
from support.ops.case import IS_EXHAUSTIVE
from support.ops.casts import MODES, cast_record
from support.ops.comparison import mismatch
from support.ops.dtypes import ALL_TYPES, BF16, BOOL, F16, F32, I32, NUMBERS, bits_of, is_float
from support.ops.kernel_cases import result_type
from support.ops.memory import LAYOUTS, blank, has_strayed, placed
from support.ops.records import EXPORTED
from support.ops.values import mixed_values, special_values
from support.targets import TARGETS

EXACT = [record for record in EXPORTED if not record.ulps]


class Node(NamedTuple):
    dtype: np.dtype
    values: np.ndarray
    """In f32 for a bf16 that has not been rounded yet."""
    is_certain: np.ndarray
    """False where a target may choose, as in maximum(+0, -0), and wherever such a choice leads."""


def applied(record, operands):
    is_cast = record.name.startswith("cast")
    with np.errstate(all="ignore"):
        arrays = [x.values.astype(x.dtype) if is_cast else x.values for x in operands]
    first, *others = record.on_tensors(*arrays)
    is_certain = np.ones(first.shape, bool)
    for x in operands:
        reads_sign = record.name in ("signbit", "copysign") and is_float(x.dtype)
        is_certain = is_certain & x.is_certain & ~(reads_sign and np.isnan(x.values))
    for other in others:
        is_certain = is_certain & (bits_of(other) == bits_of(first))
    return Node(result_type(record, operands, first), first, is_certain)


@st.composite
def graphs(draw):
    """Inputs, steps that are each a record and its operands, and the node that the last one gives."""
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.lists(st.sampled_from([7, 1, 2, 33, 8, 65]), max_size=3).filter(lambda x: np.prod(x) < 5000))
    dtype = draw(st.sampled_from([F32, F32, F16, BF16, I32, *NUMBERS]))
    inputs = [
        mixed_values(
            each, [draw(st.sampled_from([size, size, 1])) for size in shape[draw(st.integers(0, 1)) :]], generator
        )
        for each in (dtype, dtype, dtype, BOOL)
    ]
    nodes, steps = [Node(x.dtype, x, np.True_) for x in inputs], []
    latest, count = 0, draw(st.integers(3, 8))
    for remaining in range(count, 0, -1):
        dtype = nodes[latest].dtype
        casts = st.builds(cast_record, st.sampled_from(ALL_TYPES), st.sampled_from(MODES), saturate=st.booleans())
        records = st.sampled_from([r for r in (EXACT if remaining > 1 else EXPORTED) if r.takes(dtype)])
        record = draw(casts if generator.random() < 0.2 else records)
        alike = [at for at, node in enumerate(nodes) if node.dtype == dtype]
        others = (
            st.sampled_from(alike) | st.sampled_from(alike) | st.sampled_from(list(special_values(dtype))).map(np.array)
        )
        operands = [draw(others) for _ in range(record.arity - record.conditions - 1)]
        is_number_first = record.arity - record.conditions == 2 and generator.random() < 0.5
        operands.insert(len(operands) if is_number_first else 0, latest)
        masks = st.sampled_from([at for at, node in enumerate(nodes) if node.dtype == BOOL])
        operands = [draw(masks) for _ in range(record.conditions)] + operands
        nodes.append(
            applied(record, [nodes[x] if isinstance(x, int) else Node(x.dtype, x, np.True_) for x in operands])
        )
        steps.append((record, operands))
        latest = len(nodes) - 1
    return inputs, steps, nodes[-1]


@settings(
    max_examples=400 if IS_EXHAUSTIVE else 25,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(graphs(), st.lists(st.sampled_from(LAYOUTS), min_size=5, max_size=5))
def test_every_target_agrees_with_numpy(graph, layouts):
    inputs, steps, want = graph
    recipes = [(record.spelling(), [x if isinstance(x, int) else [x.item()] for x in xs]) for record, xs in steps]

    @ptoc.jit
    def kernel(out, *tensors):
        nodes = list(tensors)
        for call, operands in recipes:
            nodes.append(call(ptoc, *(nodes[x] if isinstance(x, int) else x[0] for x in operands)))
        out[:] = nodes[-1]

    for target in TARGETS:
        out, clean = (blank(want.values.shape, want.dtype, layouts[-1]) for _ in range(2))
        target.run(kernel, out, *map(placed, inputs, layouts))
        fault = mismatch(steps[-1][0], [], out, [want.values], on_chip=target.is_chip, where=want.is_certain)
        assert fault is None, f"{target}: {fault} in {[(record.name, operands) for record, operands in steps]}"
        clean[...] = out
        assert not has_strayed(out, clean)
