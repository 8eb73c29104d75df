"""The ops of arith and math, on scalars and vectors alike. None of them traps."""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    BFloat16Type,
    Float16Type,
    Float32Type,
    Float64Type,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ptoc.dialects.locations import error_at
from ptoc.llvm_text import F32, F64, I16, I64, Function, Type, Value
from ptoc.lowering.loops.llvm import elementary, halves, rounding
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.float_facts import ceiling, inherits_nan

_SCALAR_TYPES: dict[type[Attribute], Type] = {
    IndexType: I64,
    Float16Type: I16,
    BFloat16Type: I16,
    Float32Type: F32,
    Float64Type: F64,
}


def scalar_type(type: Attribute, user: Operation) -> Type:
    if (found := _SCALAR_TYPES.get(type.__class__)) is not None:
        return found
    if isinstance(type, IntegerType) and type.bitwidth in (1, 8, 16, 32, 64):
        return Type(f"i{type.bitwidth}")
    raise error_at(user, f"the cpu target has no values of type {type}")


def is_arithmetic(op: Operation) -> bool:
    return op.name.startswith(("arith.", "math."))


def constant(code: Function, op: arith.ConstantOp) -> Value:
    type, attribute = scalar_type(op.result.type, op), op.value
    if isa(attribute, IntegerAttr):
        return code.constant(attribute.value.data, type)
    if not isa(attribute, FloatAttr):
        raise error_at(op, f"the cpu target has no constants like {attribute}")
    return float_constant(code, attribute.value.data, attribute.type, op)


def float_constant(code: Function, number: float, type: Attribute, user: Operation) -> Value:
    if isinstance(type, Float16Type | BFloat16Type):
        return code.constant(int.from_bytes(type.pack([number]), "little"), I16)
    return code.constant(number, scalar_type(type, user))


def ceil_divide(dividend: Value, divisor: Value) -> Value:
    return _divide_towards(1, dividend, divisor)


def compute(op: Operation, operands: Sequence[Value], features: Features) -> Sequence[Value]:
    """The results of an op other than a constant."""
    if op.name in _EXTENDED:
        return _EXTENDED[op.name](*operands)
    to = scalar_type(op.results[0].type, op)
    if op.name == "arith.select":
        return [operands[0].select(operands[1], operands[2])]
    if op.name == "arith.bitcast":
        return [operands[0].bitcast(to)]
    if to != I16 and all(value.type.element != I16.element for value in operands):  # no halves
        return [_compute(op, operands, to, features)]
    if op.name in _ON_HALF_BITS and halves.is_half(op.results[0].type):
        return [_ON_HALF_BITS[op.name](*operands)]
    operands = [
        halves.widen(value, operand.type, features) for value, operand in zip(operands, op.operands, strict=True)
    ]
    result = _compute(op, operands, F32 if halves.is_half(op.results[0].type) else to, features)
    return [halves.narrow(result, op.results[0].type, features)]


def _compute(op: Operation, operands: Sequence[Value], to: Type, features: Features) -> Value:
    name, first = op.name, operands[0]
    if name in _INSTRUCTIONS:
        flags = op.properties.get("fastmath")
        contracts = isinstance(flags, arith.FastMathFlagsAttr) and FastMathFlag.ALLOW_CONTRACT in flags.data
        if contracts and isinstance(op, arith.AddfOp) and isinstance(op.rhs.owner, arith.SelectOp):
            # On AVX-512, LLVM would make a masked sum of this, and no longer fuse it with its product.
            operands = first, first.code.intrinsic("arithmetic.fence", operands[1])
        return first.code.binary(_INSTRUCTIONS[name] + " contract" * contracts, *operands)
    if name in _INTRINSICS:
        return first.code.intrinsic(_INTRINSICS[name], *operands)
    if isinstance(op, arith.MaximumfOp | arith.MinimumfOp):
        return _extremum(op, *operands)
    if name in _FORMULAS:
        return _FORMULAS[name](*operands)
    if name in _ROUNDINGS:
        return _ROUNDINGS[name](first, features)
    if name == "math.exp" and to == F32:
        return elementary.exp(first, features, ceiling(op.operands[0]))
    if name in _ELEMENTARY and to == F32:
        return _ELEMENTARY[name](*operands, features)
    if name in _LIBM:
        return _call_libm(_LIBM[name], operands)
    if isinstance(op, arith.CmpiOp):
        return first.compare(arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data], operands[1])
    if isinstance(op, arith.CmpfOp):
        return first.compare(arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data], operands[1])
    return _convert(op, first, to)


def _convert(op: Operation, value: Value, to: Type) -> Value:
    opcode = op.name.removeprefix("arith.")
    match opcode:
        case "extsi" | "index_cast" | "extui" | "index_castui" | "trunci":
            return value.resize(to, signed=opcode in ("extsi", "index_cast"))
        case "extf":
            return value.convert("fpext", to)
        case "truncf":
            return value if halves.is_half(op.results[0].type) else value.convert("fptrunc", to)
        case "fptosi" | "fptoui":
            # A value out of range gives some integer, as on any processor, rather than poison.
            integer = value.convert(opcode, to)
            return value.code.instruction(integer.type, f"freeze {integer}")
        case "sitofp" | "uitofp":
            if isinstance(op.results[0].type, BFloat16Type) and value.type.bits > 16:
                return _to_odd_f64(value, opcode)
            return value.convert(opcode, to)
        case _:
            raise error_at(op, f"the cpu target cannot run '{op.name}'")


def _to_odd_f64(integer: Value, opcode: str) -> Value:
    """An f64 that rounds to bf16 as the integer does: bits that it has no room for are folded into one."""
    if integer.type.bits == 64:
        is_large = (abs(integer) if opcode == "sitofp" else integer).compare("uge", 1 << 53)
        integer = is_large.select((integer | (integer & 0x7FF) + 0x7FF) & ~0x7FF, integer)
    return integer.convert(opcode, F64)


def _divide(opcode: str, dividend: Value, divisor: Value) -> Value:
    """A zero divisor gives 0, and the minimum over -1 wraps."""
    code, signed = dividend.code, opcode.startswith("s")
    if divisor.known not in (None, 0, -1):
        return code.binary(opcode, dividend, divisor)
    dividend, divisor = code.unify(dividend, divisor)
    is_zero, negates = divisor.eq(0), divisor.eq(-1)
    safe = (is_zero | negates if signed else is_zero).select(1, divisor)
    if dividend.type.lanes > 1 and dividend.type.bits <= 32:
        # No processor divides vectors of integers, but a float with twice the bits gives the exact quotient.
        real, to_real = F64 if dividend.type.bits == 32 else F32, "sitofp" if signed else "uitofp"
        exact = dividend.convert(to_real, real) / safe.convert(to_real, real)
        quotient = exact.convert("fptosi" if signed else "fptoui", dividend.type)
    else:
        quotient = code.binary(opcode[0] + "div", dividend, safe)
    if opcode.endswith("rem"):
        return dividend - quotient * safe
    return is_zero.select(0, negates.select(-dividend, quotient) if signed else quotient)


def _divide_towards(direction: int, dividend: Value, divisor: Value) -> Value:
    """Signed division that rounds up (1) or down (-1)."""
    quotient, remainder = _divide("sdiv", dividend, divisor), _divide("srem", dividend, divisor)
    signs = remainder ^ divisor
    is_short = remainder.ne(0) & (signs >= 0 if direction > 0 else signs < 0)
    return is_short.select(quotient + direction, quotient)


def _ceil_divide_unsigned(dividend: Value, divisor: Value) -> Value:
    return _divide("udiv", dividend, divisor) + _divide("urem", dividend, divisor).ne(0).resize(dividend.type)


def _extremum(op: arith.MaximumfOp | arith.MinimumfOp, a: Value, b: Value) -> Value:
    """A NaN on either side is passed on. A tie of zeros gives either, which halves the cost on x86."""
    left, right = op.lhs, op.rhs
    if b.known is not None or inherits_nan(left, right):
        a, b, left, right = b, a, right, left
    chosen = a.compare("ogt" if isinstance(op, arith.MaximumfOp) else "olt", b).select(a, b)  # b, if either is NaN
    if inherits_nan(right, left) or (a.known is not None and a.known == a.known):
        return chosen
    return a.eq(a).select(chosen, a)


def _number_extremum(predicate: str, a: Value, b: Value) -> Value:
    return (a.compare(predicate, b) | b.ne(b)).select(a, b)


def _multiply_extended(signed: bool, a: Value, b: Value) -> Sequence[Value]:
    double = Type(f"i{2 * a.type.bits}")
    product = a.resize(double, signed) * b.resize(double, signed)
    return product.resize(a.type), (product >> a.type.bits).resize(a.type)


def _add_extended(a: Value, b: Value) -> Sequence[Value]:
    total = a + b
    return total, total.compare("ult", a)


def _reciprocal_root(x: Value) -> Value:
    return x.like(1.0) / x.code.intrinsic("sqrt", x)


def _count_zeros(intrinsic: str, x: Value) -> Value:
    return x.code.call(x.type, f"llvm.{intrinsic}.{x.type.suffix}", x, x.code.constant(0, Type("i1")))


def _call_libm(name: str, operands: Sequence[Value]) -> Value:
    """For what only hand-written code holds: f64, and the ops that ptoc itself builds from formulas."""
    code = operands[0].code
    operands = code.unify(*operands)
    result = code.poison(operands[0].type)
    element = Type(result.type.element)
    for lane in range(result.type.lanes):
        arguments = [operand.lane(lane) for operand in operands]
        result = result.with_lane(lane, code.call(element, name + "f" * (element == F32), *arguments))
    return result


_INSTRUCTIONS = {
    "arith.addi": "add",
    "arith.subi": "sub",
    "arith.muli": "mul",
    "arith.andi": "and",
    "arith.ori": "or",
    "arith.xori": "xor",
    "arith.shli": "shl",
    "arith.shrui": "lshr",
    "arith.shrsi": "ashr",
    "arith.addf": "fadd",
    "arith.subf": "fsub",
    "arith.mulf": "fmul",
    "arith.divf": "fdiv",
}
_INTRINSICS = {
    "arith.minsi": "smin",
    "arith.maxsi": "smax",
    "arith.minui": "umin",
    "arith.maxui": "umax",
    "math.copysign": "copysign",
    "math.ctpop": "ctpop",
    "math.fma": "fma",
    "math.sqrt": "sqrt",
}
_FORMULAS: dict[str, Callable[..., Value]] = {
    "arith.divsi": partial(_divide, "sdiv"),
    "arith.divui": partial(_divide, "udiv"),
    "arith.remsi": partial(_divide, "srem"),
    "arith.remui": partial(_divide, "urem"),
    "arith.floordivsi": partial(_divide_towards, -1),
    "arith.ceildivsi": ceil_divide,
    "arith.ceildivui": _ceil_divide_unsigned,
    "arith.maxnumf": partial(_number_extremum, "ogt"),
    "arith.minnumf": partial(_number_extremum, "olt"),
    "arith.negf": Value.__neg__,
    "math.absf": Value.__abs__,
    "math.absi": Value.__abs__,
    "math.ctlz": partial(_count_zeros, "ctlz"),
    "math.cttz": partial(_count_zeros, "cttz"),
    "math.rsqrt": _reciprocal_root,
}

_ON_HALF_BITS: dict[str, Callable[[Value], Value]] = {
    "arith.negf": lambda x: x ^ 0x8000,
    "math.absf": lambda x: x & 0x7FFF,
}
_EXTENDED: dict[str, Callable[[Value, Value], Sequence[Value]]] = {
    "arith.addui_extended": _add_extended,
    "arith.mulsi_extended": partial(_multiply_extended, True),
    "arith.mului_extended": partial(_multiply_extended, False),
}
_ROUNDINGS = {
    "math.floor": rounding.floor,
    "math.ceil": rounding.ceil,
    "math.trunc": rounding.trunc,
    "math.roundeven": rounding.roundeven,
    "math.round": rounding.round_away,
}
_ELEMENTARY: dict[str, Callable[..., Value]] = {
    "math.log": elementary.log,
    "math.sin": elementary.sin,
    "math.cos": elementary.cos,
    "math.powf": elementary.power,
}
_LIBM = {"math.powf": "pow", "arith.remf": "fmod"} | {
    f"math.{name}": name
    for name in [
        "acos",
        "acosh",
        "asin",
        "asinh",
        "atan",
        "atan2",
        "atanh",
        "cbrt",
        "cos",
        "cosh",
        "erf",
        "exp",
        "exp2",
        "expm1",
        "log",
        "log10",
        "log1p",
        "log2",
        "sin",
        "sinh",
        "tan",
        "tanh",
    ]
}
