"""The elementwise ops of MLIR's `linalg` that xDSL lacks. Only ptoc's parser knows them, so they clash with nothing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, Self, cast

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, FloatAttr, IntegerType, ShapedType, TensorType
from xdsl.dialects.linalg.abstract_ops import ElementwiseOperation, NamedOperation
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp, YieldOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, region_def, var_operand_def, var_result_def
from xdsl.parser import Parser

_Body = Callable[..., Sequence[Operation]]
"""From the elements of the inputs to the ops of the body, of which the last gives the result."""


def _just(op: Callable[..., Operation], on_integers: Callable[..., Operation] | None = None) -> _Body:
    return lambda *x: [(on_integers if on_integers and isinstance(x[0].type, IntegerType) else op)(*x)]


def _reciprocal(x: Any) -> Sequence[Operation]:
    return [one := arith.ConstantOp(FloatAttr(1.0, x.type)), arith.DivfOp(one, x)]


def _square(x: SSAValue) -> Sequence[Operation]:
    return _just(arith.MulfOp, arith.MuliOp)(x, x)


_XDSLS: Final[Mapping[str, _Body]] = {
    "add": _just(arith.AddfOp, arith.AddiOp),
    "sub": _just(arith.SubfOp, arith.SubiOp),
    "mul": _just(arith.MulfOp, arith.MuliOp),
    "max_signed": _just(arith.MaximumfOp, arith.MaxSIOp),
    "min_signed": _just(arith.MinimumfOp, arith.MinSIOp),
    "max_unsigned": _just(arith.MaximumfOp, arith.MaxUIOp),
    "min_unsigned": _just(arith.MinimumfOp, arith.MinUIOp),
    "exp": _just(math.ExpOp),
    "log": _just(math.LogOp),
    "sqrt": _just(math.SqrtOp),
    "select": lambda *x: [arith.SelectOp(*x)],
}
"""The functions that need no op of their own here."""
_BODIES: Final[Mapping[str, _Body]] = {
    "abs": _just(math.AbsFOp, math.AbsIOp),
    "ceil": _just(math.CeilOp),
    "div": _just(arith.DivfOp, arith.DivSIOp),
    "div_unsigned": _just(arith.DivUIOp),
    "erf": _just(math.ErfOp),
    "floor": _just(math.FloorOp),
    "negf": _just(arith.NegfOp),
    "powf": _just(math.PowFOp),
    "reciprocal": _reciprocal,
    "round": _just(math.RoundOp),
    "rsqrt": _just(math.RsqrtOp),
    "square": _square,
    "tanh": _just(math.TanhOp),
}


def _region(operands: Sequence[SSAValue], inputs: int, body: _Body) -> Region:
    block = Block(arg_types=NamedOperation.body_arg_types(operands))
    ops = body(*block.args[:inputs])
    block.add_ops([*ops, YieldOp(ops[-1].results[0])])
    return Region(block)


def _named(name: str, body: _Body) -> type[Operation]:
    def get_hidden_region(_: object, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> Region:
        return _region([*inputs, *outputs], len(inputs), body)

    members: dict[str, Any] = {"name": f"linalg.{name}", "get_hidden_region": classmethod(get_hidden_region)}
    return irdl_op_definition(type(f"{name.title().replace('_', '')}Op", (ElementwiseOperation,), members))


@irdl_op_definition
class MapOp(IRDLOperation):
    """`linalg.map { arith.addf } ins(…) outs(…)`, or with the arguments and the body after the operands."""

    name = "linalg.map"

    inputs = var_operand_def()
    init = operand_def()
    result = var_result_def(TensorType)
    body = region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        payload, attributes = None, {}
        if parser.parse_optional_punctuation("{"):
            start, name = parser.pos, parser.parse_identifier()
            if (payload := parser.ctx.get_optional_op(name)) is None:
                parser.raise_error(f"unknown or unsupported op '{name}'", start)
            attributes = parser.parse_optional_attr_dict()
            parser.parse_punctuation("}")
        inputs, outputs = _parse_group(parser, "ins"), _parse_group(parser, "outs")
        parser.parse_optional_attr_dict()
        if payload is None:
            body = parser.parse_region(parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_argument))
        else:
            types = NamedOperation.body_arg_types(outputs)
            body = _region(inputs, len(inputs), lambda *x: [_applied(payload, x, types, attributes)])
        results = [output.type for output in outputs if output.type.name == TensorType.name]
        return cls.build(operands=[inputs, outputs], result_types=[results], regions=[body])


class _ByFunction(IRDLOperation):
    """An op that names its function in an attribute. It is read as the `linalg.generic` that it stands for."""

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        start, maps = parser.pos, None
        if parser.parse_optional_keyword("kind") is not None:
            name = _parse_function(parser)
            if parser.parse_optional_keyword("indexing_maps") is not None:
                parser.parse_punctuation("=")
                maps = cast(ArrayAttr[AffineMapAttr], parser.parse_attribute())
        else:
            pairs = parser.parse_comma_separated_list(
                Parser.Delimiter.BRACES, lambda: (parser.parse_identifier(), _parse_function(parser))
            )
            if (settings := dict(pairs)).pop("cast", "cast_signed") != "cast_signed":
                parser.raise_error("unsupported cast: convert the operands first", start)
            name = settings.get("fun", "exp" if cls.name.endswith("_unary") else "add")
        if (body := {**_XDSLS, **_BODIES}.get(name)) is None:
            parser.raise_error(f"unknown or unsupported function '{name}'", start)
        inputs, outputs = _parse_group(parser, "ins"), _parse_group(parser, "outs")
        results = [parser.parse_type()] if parser.parse_optional_punctuation("->") is not None else []
        ranks = [x.type.get_num_dims() if isinstance(x.type, ShapedType) else 0 for x in (*inputs, *outputs)]
        whole, single = AffineMap.identity(ranks[-1]), AffineMap(ranks[-1], 0, ())
        maps = ArrayAttr([AffineMapAttr(whole if rank else single) for rank in ranks]) if maps is None else maps
        region, loops = _region([*inputs, *outputs], len(inputs), body), [IteratorTypeAttr.parallel()] * ranks[-1]
        return GenericOp(inputs, outputs, region, maps, loops, results)


def _parse_function(parser: Parser) -> str:
    """`= #linalg.binary_fn<add>`, with any such attribute."""
    parser.parse_punctuation("=")
    kinds = ("unary_fn", "binary_fn", "type_fn", "elementwise_kind")
    if not any(parser.parse_optional_characters(f"#linalg.{kind}") for kind in kinds):
        parser.raise_error("expected a function, such as #linalg.binary_fn<add>")
    with parser.in_angle_brackets():
        return parser.parse_identifier()


def _by_function(name: str) -> type[Operation]:
    return irdl_op_definition(type(f"{name.title().replace('_', '')}Op", (_ByFunction,), {"name": f"linalg.{name}"}))


def _applied(op: Any, operands: Sequence[SSAValue], types: Sequence[Any], properties: Any) -> Operation:
    return op.build(operands=operands, result_types=types, properties=properties)


def _parse_group(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    if parser.parse_optional_keyword(keyword) is None:
        return ()
    with parser.in_parens():
        start, names = (
            parser.pos,
            parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand),
        )
        parser.parse_punctuation(":")
        return parser.resolve_operands(
            names, parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type), start
        )


OPS: Final[Mapping[str, type[Operation]]] = {
    op.name: op
    for op in (
        MapOp,
        *map(_named, _BODIES, _BODIES.values()),
        *map(_by_function, ("elemwise_unary", "elemwise_binary", "elementwise")),
    )
}
