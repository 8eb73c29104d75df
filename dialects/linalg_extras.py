"""The elementwise ops of MLIR's `linalg` that xDSL lacks. Only ptoc's parser knows them, so they clash with nothing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, Self

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IntegerType, TensorType
from xdsl.dialects.linalg.abstract_ops import ElementwiseOperation, NamedOperation
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, Operation, Region, SSAValue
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


OPS: Final[Mapping[str, type[Operation]]] = {op.name: op for op in (MapOp, *map(_named, _BODIES, _BODIES.values()))}
