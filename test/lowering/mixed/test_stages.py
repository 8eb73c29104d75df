"""The signals between the halves of a stage that tiling wrote."""

import numpy as np

import ptoc
from support.targets import on_every_target


@ptoc.jit
def reuses_its_scores(q, k, v, out):
    for head in ptoc.loop(len(q)):
        scores = q[head] @ k[head].T
        out[head] = (
            ptoc.exp(scores - ptoc.amax(scores, -1, keepdim=True)) @ v[head] / ptoc.amax(ptoc.abs(scores), -1, True)
        )


@on_every_target
def test_a_store_and_a_load_of_the_cube_each_take_their_own_signal(target):
    q, k, v = np.random.default_rng(0).standard_normal((3, 4, 36, 8), np.float32)
    target.run(reuses_its_scores, q, k, v, out := np.empty_like(q))
    scores = q @ k.mT
    expected = np.exp(scores - scores.max(-1, keepdims=True)) @ v / abs(scores).max(-1, keepdims=True)
    np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-5)
