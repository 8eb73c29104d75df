"""Python kernels that cross the records with types, values, shapes, layouts and aliasing."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import ptoc
from support.ops.case import IS_EXHAUSTIVE, Case, batches, in_turn
from support.ops.casts import MODES, cast_record
from support.ops.comparison import mismatch
from support.ops.dtypes import ALL_TYPES, BF16, BOOL, F16, F32, F64, FLOATS, I8, I32, I64, NUMBERS, U8, U64, is_float
from support.ops.memory import blank, has_strayed, placed
from support.ops.records import EXPORTED, OPERATORS, RECORDS, SCALAR_PIPE, VARIANTS, reduction
from support.ops.values import crossed_values, mixed_values, rounding_cases

CONDITION = 3
"""Among a case's inputs, the position of the bools."""


@dataclass(frozen=True)
class Form:
    """The shapes and layouts of up to three operands, and the layout of the result."""

    name: str
    shapes: tuple
    layouts: tuple = ("dense",) * 4
    in_place: bool = False
    """The result replaces the first operand, if it has that operand's type."""


FORMS = (
    Form("ragged rows", ((5, 37),) * 3, ("padded",) * 4),
    Form("row", ((6, 35), (35,), (6, 35))),
    Form("row first", ((1, 19), (7, 19), (19,))),
    Form("column", ((9, 21), (9, 1), (9, 21))),
    Form("column first", ((11, 1), (11, 70), (11, 1))),
    Form("outer", ((13, 1), (1, 9), (13, 9))),
    Form("one element", ((3, 17), (1, 1), (1,))),
    Form("one element first", ((), (67,), ())),
    Form("one column", ((41, 1),) * 3, ("padded", "dense", "dense", "padded")),
    Form("rank 0", ((),) * 3),
    Form("rank 8", ((2, 1, 2, 1, 2, 1, 2, 3), (2, 1, 2, 1, 2, 2, 1), (3,))),
    Form("middle axis", ((3, 1, 10), (3, 4, 10), (4, 1))),
    Form("empty", ((0, 5), (1, 5), (0, 1))),
    Form("strided", ((4, 23),) * 3, ("stepped", "reversed", "transposed", "stepped")),
    Form("reversed result", ((7, 9),) * 3, ("transposed", "dense", "reversed", "reversed")),
    Form("in place", ((3, 45), (45,), (3, 45)), ("padded",) * 4, in_place=True),
)


@dataclass(repr=False)
class KernelCase(Case):
    """One kernel that applies several records. Each of `calls` is a record and its operands.

    An operand is the position of an input, or a 0-d array for a Python number. Every call has a result of its own,
    after the inputs among the arguments.
    """

    name: str
    make_inputs: object
    """Takes a random generator."""
    calls: list
    form: Form = Form("flat", ())

    @cached_property
    def inputs(self):
        return self.make_inputs(self.generator())

    @cached_property
    def operands(self):
        return [[self.inputs[x] if isinstance(x, int) else x for x in operands] for _, operands in self.calls]

    @cached_property
    def wanted(self):
        return [record.on_tensors(*operands) for (record, _), operands in zip(self.calls, self.operands, strict=True)]

    def kernel(self):
        recipes = [
            (record.spelling(), [x if isinstance(x, int) else [x.item()] for x in xs]) for record, xs in self.calls
        ]

        @ptoc.jit
        def apply_records(*tensors):
            # A result may be an input too, so every call reads before any result is written.
            values = [call(ptoc, *(tensors[x] if isinstance(x, int) else x[0] for x in xs)) for call, xs in recipes]
            for value, result in zip(values, tensors[-len(recipes) :], strict=True):
                result[:] = value

        return apply_records

    def arguments(self):
        layouts = (*self.form.layouts[:3], "dense")
        arguments = [placed(values, layout) for values, layout in zip(self.inputs, layouts, strict=False)]
        for (record, positions), operands, wanted in zip(self.calls, self.operands, self.wanted, strict=True):
            first, dtype = positions[record.conditions], result_type(record, operands, wanted[0])
            is_free = isinstance(first, int) and sum(x is arguments[first] for x in arguments) == 1
            if (
                self.form.in_place
                and is_free
                and (arguments[first].dtype, arguments[first].shape) == (dtype, wanted[0].shape)
            ):
                arguments.append(arguments[first])
            else:
                arguments.append(blank(wanted[0].shape, dtype, self.form.layouts[3]))
        return arguments

    def source(self):
        return self.kernel().emit(*self.arguments(), to="tensor")

    def launch(self, target, arguments):
        target.run(self.kernel(), *arguments)

    def faults(self, arguments, *, on_chip):
        count, untouched = len(self.inputs), self.arguments()
        for (record, _), *rest, clean in zip(
            self.calls, self.operands, arguments[count:], self.wanted, untouched[count:], strict=True
        ):
            yield mismatch(record, *rest, on_chip=on_chip)
            clean[...] = rest[1]
        for position, pair in enumerate(zip(arguments, untouched, strict=True)):
            yield f"memory outside the results changed, at argument {position}" if has_strayed(*pair) else None


def result_type(record, operands, wanted):
    dtype = operands[-1].dtype
    if record.name.startswith("cast") or not is_float(wanted.dtype):
        return wanted.dtype
    return dtype if is_float(dtype) else F32


def _plainly(record):
    return record, [CONDITION] * record.conditions + list(range(record.arity - record.conditions))


def _crossed(dtype):
    def make(generator):
        a, b, c = crossed_values(dtype, 203, generator)
        return [a, b, c, generator.random(a.shape) < 0.5]

    return make


def _shaped(dtype, shapes):
    return lambda generator: [
        mixed_values(each, shape, generator)
        for each, shape in zip((*[dtype] * 3, BOOL), (*shapes, shapes[2]), strict=True)
    ]


def _named(kind, dtype, calls):
    return f"{kind}:{dtype.name}:{calls[0][0].name}..{calls[-1][0].name}"


def _types(record):
    return [dtype for dtype in ALL_TYPES if record.takes(dtype)]


def value_cases():
    """Every function in every type, on each pair of special values. A function that only promotes takes turns."""
    calls = defaultdict(list)
    for turn, record in enumerate(EXPORTED):
        own = [dtype for dtype in _types(record) if dtype in (*record.types, BOOL)]
        for dtype in own + in_turn([dtype for dtype in _types(record) if dtype not in own], turn):
            calls[dtype].append(_plainly(record))
    for turn, record in enumerate((*OPERATORS, *VARIANTS, *SCALAR_PIPE)):
        for dtype in in_turn(_types(record), turn):
            calls[dtype].append(_plainly(record))
    return [
        KernelCase(_named("values", dtype, batch), _crossed(dtype), batch)
        for dtype in ALL_TYPES
        for batch in batches(calls[dtype])
    ]


def form_cases():
    """Every function meets a form, and every form meets each kind of instruction."""
    kinds = [RECORDS[name] for name in ("sub", "div", "lt", "where", "mul_no_nan")] + [cast_record(F16)]
    cases = []
    for turn, form in enumerate(FORMS):
        others = EXPORTED if IS_EXHAUSTIVE else EXPORTED[turn :: len(FORMS)]
        for dtype in in_turn([F32, F16, I32, BF16, I8, F32, I64, U8], turn):
            calls = defaultdict(list)
            for record in dict.fromkeys([*kinds, *others]):
                calls[dtype if record.takes(dtype) else _types(record)[0]].append(_plainly(record))
            for each, group in calls.items():
                for batch in batches(group, 1 if form.in_place and IS_EXHAUSTIVE else 12):
                    cases.append(KernelCase(_named(form.name, each, batch), _shaped(each, form.shapes), batch, form))
    return cases


def _numbers(dtype):
    if is_float(dtype):
        return [np.array(x, F64).astype(dtype) for x in (0.1, -0.0, 1, math.inf, -3, 0, math.nan, 2, 1 + 2**-23, 0.5)]
    limits = np.iinfo(dtype)
    return [np.array(x, dtype) for x in (3, 0, limits.max, 1, limits.min, -1 if limits.min else 5, 2)]


def number_cases():
    """A Python number on either side of every binary function and operator."""
    calls = defaultdict(list)
    records = [record for record in (*EXPORTED, *OPERATORS) if record.arity - record.conditions == 2]
    for turn, record in enumerate(records):
        for side in range(2):
            for dtype in in_turn(
                [t for t in (F32, I32, F16, U8, BF16, I64, F32, U64) if t in record.types], turn + side
            ):
                for number in in_turn(_numbers(dtype), turn + 3 * side):
                    operands = [number, 0] if side else [0, number]
                    calls[dtype].append((record, [CONDITION] * record.conditions + operands))
    return [
        KernelCase(_named(f"numbers {index}", dtype, batch), _shaped(dtype, ((3, 43),) * 3), batch)
        for dtype, group in calls.items()
        for index, batch in enumerate(batches(group))
    ]


def cast_cases():
    """Every pair of types. Each pair that may round or overflow does so in some of the modes."""
    cases = []
    for row, source in enumerate(ALL_TYPES):
        records = [cast_record(to) for to in ALL_TYPES]
        for turn, to in enumerate(NUMBERS if source != BOOL else (), row):
            modes = MODES[1:] if source == F32 and to in (F16, BF16, I32) else in_turn(MODES[1:], turn)
            if is_float(source) or (is_float(to) and source.itemsize >= to.itemsize):
                records += [cast_record(to, mode) for mode in modes]
            if IS_EXHAUSTIVE or turn % 3 == 0 or source == F32:
                records += [cast_record(to, mode, saturate=True) for mode in in_turn(MODES, turn)]
        for batch in batches([(record, [0]) for record in records], 12):
            cases.append(KernelCase(_named("casts", source, batch), lambda _, t=source: [rounding_cases(t)], batch))
    return cases


def _foldable(dtype, shape):
    def make(generator):
        """Sums and products of these floats are exact in any order."""
        if not is_float(dtype):
            return [mixed_values(dtype, shape, generator)]
        values = generator.choice([1, -1, 1, -1, 2, 0.5], shape)
        values.flat[generator.choice(values.size, 3)] = math.nan, math.inf, -0.0
        return [values.astype(dtype)]

    return make


def reduction_cases():
    cases = []
    for turn, dtype in enumerate(NUMBERS):
        for shape in in_turn([(5, 7, 67), (33, 70), (3, 1, 130, 2), (2, 9, 17)], turn, 2 if dtype in FLOATS else 1):
            calls = [
                (reduction(name, axis, keepdim=axis % 2 == 0), [0])
                for offset, name in enumerate(("sum", "prod", "amax", "amin"))
                for axis in dict.fromkeys([len(shape) - 1, *in_turn(range(len(shape) - 1), turn + offset)])
            ]
            cases.append(KernelCase(f"reductions:{dtype.name}:{list(shape)}", _foldable(dtype, shape), calls))
    return cases


KERNEL_CASES = (*value_cases(), *form_cases(), *number_cases(), *cast_cases(), *reduction_cases())
