"""Flash attention's statistics, against a plain softmax in NumPy."""

import numpy as np
from ml_dtypes import bfloat16

import ptoc
from ptoc.experimental import online_softmax, online_softmax_update
from support.layouts import DYNAMIC
from support.targets import on_every_target


@on_every_target
def test_the_statistics_of_one_block(target):
    @ptoc.jit
    def kernel(scores: DYNAMIC, weights: DYNAMIC, greatest: DYNAMIC, total: DYNAMIC):
        weights[:], greatest[:], total[:] = online_softmax(scores, 0.25)

    for keys, queries in (40, 19), (3, 70):
        scores = np.random.default_rng(0).normal(0, 9, (queries, keys)).astype(np.float32).T
        weights, greatest, total = np.zeros(scores.shape, bfloat16), *(np.zeros((1, queries), "f4") for _ in range(2))
        target.run(kernel, scores, weights, greatest, total)
        expected = np.exp((scores.astype(float) - scores.max(0)) / 4)
        np.testing.assert_array_equal(greatest[0], scores.max(0) / 4)
        np.testing.assert_allclose(weights.astype(float), expected, 2**-8)
        np.testing.assert_allclose(total[0], expected.sum(0), 1e-5)


@on_every_target
def test_blocks_add_up_to_a_softmax_though_some_are_masked_out(target):
    @ptoc.jit
    def attend(scores: ptoc.Tensor([ptoc.DYNAMIC, 10]), values: ptoc.Tensor([ptoc.DYNAMIC, 3]), out):
        greatest, total, output = ptoc.full([1, 10], -np.inf), ptoc.zeros(1, 10), ptoc.zeros(3, 10)
        for i in ptoc.loop(ptoc.ceildiv(scores.shape[0], 8)):
            weights, own_max, own_sum = online_softmax(ptoc.view(scores, [8, 10], [i * 8, 0]), 0.5)
            products = ptoc.view(values, [8, 3], [i * 8, 0])[:, :, None] * weights.cast(ptoc.DT_FP32)[:, None]
            block = own_max, own_sum, ptoc.sum(products, 0)
            greatest, total, output = online_softmax_update(greatest, total, output, *block)
        out[:] = output / total

    random = np.random.default_rng(0)
    scores, values = random.normal(0, 5, (29, 10)).astype(np.float32), random.uniform(1, 9, (29, 3)).astype(np.float32)
    scores[:16, 0] = scores[8:, 1] = -np.inf
    target.run(attend, scores, values, out := np.zeros((3, 10), np.float32))
    weights = np.exp(scores.astype(float) / 2)
    np.testing.assert_allclose(out, values.T @ weights / weights.sum(0), 2**-8)
