"""The rivals, each written the way its own users would write it for speed.

A peer's `variants(function, inputs, out, threads)` yields ways to compute a workload; the fastest one counts. Each
is a call, which returns the result or else has left it in `out`. A peer that lacks the type or an op yields none.
"""
