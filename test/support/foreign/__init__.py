"""Functions as other compilers write them, each with a NumPy formula. MLIR 19 reads all of them."""

from support.foreign import buffers, contractions, control, reductions, slices

CASES = {
    f"{module.__name__.rpartition('.')[2]}: {name}": case
    for module in (reductions, contractions, slices, buffers, control)
    for name, case in module.CASES.items()
}
