"""Each op that has a lowering or a decomposition of ours, on torch's own OpInfo samples."""

import random
import zlib

import pytest
import torch
from torch._functorch.aot_autograd import aot_function
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from ptoc.torch_backend import compiler
from ptoc.torch_backend.aten import LOWERINGS
from ptoc.torch_backend.decompositions import decompositions
from ptoc.torch_backend.options import Options
from ptoc.torch_backend.progress import Progress
from support.compiled import assert_same, partitions
from support.ops.case import IS_EXHAUSTIVE
from support.targets import TARGETS

OTHER_TYPES = (torch.bfloat16, torch.float16, torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool)
SAMPLES = 1000 if IS_EXHAUSTIVE else 4

INFOS = {
    "attention": ["nn.functional.scaled_dot_product_attention"],
    "embedding": ["nn.functional.embedding"],
    "gelu": ["nn.functional.gelu"],
    "relu": ["nn.functional.relu"],
    "silu": ["nn.functional.silu"],
    "safe_softmax": ["torch.ops.aten._safe_softmax.default"],
    "sum": ["sum", "nn.functional.avg_pool2d"],
    "to_copy": ["to", "float", "bool", "long", "half", "bfloat16", "byte"],
    "index": ["__getitem__", "nn.functional.max_pool2d"],
    "convert_element_type": ["renorm"],
    "bmm": ["bmm", "matmul", "nn.functional.conv1d", "nn.functional.conv2d"],
}
"""Where the OpInfos that reach a lowering have another name than it."""
VIEWS = {"expand", "permute", "select", "slice", "squeeze", "unsqueeze", "view", "unsafe_view"}
WITHOUT_AN_INFO = {"alias", "attention_backward", "copy", "int_mm", "lift_fresh_copy", "lshift", "rshift"}
"""test_graphs.py has these."""
NAMES = sorted({lowering.name for lowering in LOWERINGS.values()} - WITHOUT_AN_INFO)


def samples_of(name, dtype, count):
    infos = [info for info in op_db if info.name in INFOS.get(name, [name.removeprefix("unsafe_")])]
    chance = random.Random(f"{name} {dtype}")
    for info in infos:
        if dtype in info.supported_dtypes("cpu"):
            found = [each for each in info.sample_inputs("cpu", dtype) if not each.kwargs.get("dropout_p")]
            yield from ((info, sample) for sample in chance.sample(found, min(count, len(found))))


def as_function(name, info, sample):
    """A function of the sample's tensors, and those."""
    leaves, shape = tree_flatten((sample.input, sample.args, sample.kwargs))

    def function(*tensors):
        remaining = iter(tensors)
        first, others, keywords = tree_unflatten([next(remaining) if torch.is_tensor(x) else x for x in leaves], shape)
        if name in VIEWS:  # a view is lowered only between two ops of one kernel
            return [info.op(first.clone(), *others, **keywords).clone()]
        results = tree_leaves(info.op(first, *others, **keywords))
        # Which of several equal elements they name is not specified.
        return results[:1] if name in ("topk", "sort") and not keywords.get("stable") else results

    return function, [leaf for leaf in leaves if torch.is_tensor(leaf)]


def tolerances(dtype):
    """Sums of many terms may be in any order. Eager torch rounds some partial sums to a half type."""
    if dtype is torch.float32:
        return {"rtol": 2e-5, "atol": 1e-4}
    return {"rtol": 2 * torch.finfo(dtype).eps, "atol": 8 * torch.finfo(dtype).eps} if dtype.is_floating_point else {}


def check_samples(name, dtype, target, count):
    """Returns the names of the lowerings that ran. It leaves Dynamo out, which would take most of the time."""
    options = Options(target.name, target.arch)
    with partitions() as found:
        for info, sample in samples_of(name, dtype, count):
            function, tensors = as_function(name, info, sample)
            expected = function(*tensors)
            ours = aot_function(
                function,
                lambda graph, _: compiler._compiled(graph, options, Progress("")),
                decompositions=decompositions(),
            )
            results = ours(*tensors)
            for result, wanted in zip(results, expected, strict=True):
                loosest = dtype if dtype.is_floating_point and wanted.is_floating_point() else wanted.dtype
                assert_same(result, wanted, **tolerances(min(loosest, wanted.dtype, key=lambda each: each.itemsize)))
    steps = (step for each in found for launch in each.launches for step in launch.site.kernel.description.steps)
    return {LOWERINGS[step.op].name for step in steps}


@pytest.mark.parametrize("name", NAMES)
def test_an_op_on_the_cpu(name):
    turn = zlib.crc32(name.encode())
    others = OTHER_TYPES if IS_EXHAUSTIVE else [OTHER_TYPES[turn % 2], OTHER_TYPES[2 + turn % 5]]
    reached = check_samples(name, torch.float32, TARGETS[0], 2 * SAMPLES)
    for dtype in others if reached else OTHER_TYPES:
        reached |= check_samples(name, dtype, TARGETS[0], SAMPLES)
    assert name in reached or (name == "unsafe_view" and "view" in reached)


@pytest.mark.parametrize("name", NAMES)
def test_an_op_on_another_target(name):
    targets = TARGETS[1:] if IS_EXHAUSTIVE else [TARGETS[1 + zlib.crc32(name.encode()) % 3]]
    for target in targets:
        assert check_samples(name, torch.float32, target, SAMPLES) or check_samples(name, torch.int32, target, SAMPLES)
