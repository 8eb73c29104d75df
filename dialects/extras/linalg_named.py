"""The named elementwise ops, contractions, convolutions and poolings of `linalg`, as MLIR 19 to 21 spell them."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, Final, Self, cast

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, DenseIntElementsAttr, ShapedType, UnregisteredAttr
from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import irdl_op_definition, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.extras.linalg_bodies import FUNCTIONS, Body, converted, multiply_add, region_of
from ptoc.dialects.extras.linalg_windows import CONVOLUTIONS, POOLINGS, window_maps
from ptoc.dialects.extras.syntax import parse_group, parse_result_types, print_group

_CONTRACTIONS: Final = {
    "dot": "k,k,", "matvec": "mk,k,m", "vecmat": "k,kn,n",
    "matmul": "mk,kn,mn", "matmul_transpose_a": "km,kn,mn", "matmul_transpose_b": "mk,nk,mn",
    "matmul_unsigned": "mk,kn,mn", "mmt4d": "mkil,nkjl,mnij",
    "batch_matvec": "bmk,bk,bm", "batch_vecmat": "bk,bkn,bn", "batch_matmul": "bmk,bkn,bmn",
    "batch_matmul_transpose_a": "bkm,bkn,bmn", "batch_matmul_transpose_b": "bmk,bnk,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn", "batch_mmt4d": "bmkil,bnkjl,bmnij",
    "contract": "",
}  # fmt: skip
"""The loop along each axis of the two inputs and of the output."""
_LOOP_ORDER: Final = "bmnkijl"
_ELEMENTWISE: Final = {
    **{name: name for name in FUNCTIONS if not name.startswith(("max", "min"))},
    "max": "max_signed", "min": "min_signed", "fill": "copy",
    "elemwise_unary": "exp", "elemwise_binary": "add", "elementwise": "",
}  # fmt: skip
"""The function of each, unless an attribute names another."""
_KEYWORDS: Final = ("kind", "indexing_maps")
"""The properties that are written before the attributes."""
_OTHER_PROPERTIES: Final = ("cast", "fun", "strides", "dilations")


class _NamedOp(NamedOperation):
    SHORT_NAME: ClassVar[str]

    type_fn = opt_prop_def(Attribute, prop_name="cast")
    fun = opt_prop_def(Attribute)
    kind = opt_prop_def(Attribute)
    indexing_maps = opt_prop_def(ArrayAttr[AffineMapAttr])
    strides = opt_prop_def(DenseIntElementsAttr)
    dilations = opt_prop_def(DenseIntElementsAttr)

    @classmethod
    def get_hidden_region(cls, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> Region:
        return cls._region([*inputs, *outputs], {})

    @classmethod
    def _region(cls, operands: Sequence[SSAValue], properties: dict[str, Attribute]) -> Region:
        function = cls._function(properties)
        is_unsigned = cls.SHORT_NAME.endswith("_unsigned") or _case_of(properties.get("cast")) == "cast_unsigned"

        def body(block: Block, *elements: SSAValue) -> SSAValue:
            *inputs, out = elements
            if cls.SHORT_NAME in POOLINGS:  # its second input only gives the window's shape
                return function(block, out, converted(block, inputs[0], out.type, is_unsigned), out)
            conditions = int(function is FUNCTIONS["select"])
            numbers = [converted(block, x, out.type, is_unsigned) for x in inputs[conditions:]]
            return function(block, *inputs[:conditions], *numbers, out)

        return region_of(operands, body)

    @classmethod
    def _function(cls, properties: dict[str, Attribute]) -> Body:
        if cls.SHORT_NAME in _CONTRACTIONS or cls.SHORT_NAME in CONVOLUTIONS:
            return multiply_add
        if cls.SHORT_NAME in POOLINGS:
            name = cls.SHORT_NAME.split("_", 2)[2]
            return FUNCTIONS[{"sum": "add", "max": "max_signed", "min": "min_signed"}.get(name, name)]
        name = _case_of(properties.get("fun", properties.get("kind"))) or _ELEMENTWISE[cls.SHORT_NAME]
        if name not in FUNCTIONS:
            raise VerifyException(f"{cls.name}: unknown or unsupported function '{name}'")
        return FUNCTIONS[name]

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        if self.indexing_maps is not None:
            return [each.data for each in self.indexing_maps]
        if (layouts := CONVOLUTIONS.get(self.SHORT_NAME) or POOLINGS.get(self.SHORT_NAME)) is not None:
            return window_maps(
                layouts, *(None if x is None else x.get_values() for x in (self.strides, self.dilations))
            )
        if (loops := _CONTRACTIONS.get(self.SHORT_NAME)) is not None:
            order = sorted(set(loops) - {","}, key=_LOOP_ORDER.index)
            dims = {loop: AffineDimExpr(position) for position, loop in enumerate(order)}
            return [AffineMap(len(dims), 0, tuple(dims[loop] for loop in axes)) for axes in loops.split(",")]
        ranks = [type.get_num_dims() if isinstance(type, ShapedType) else 0 for type in self.operand_types]
        return [AffineMap.identity(ranks[-1]) if rank else AffineMap(ranks[-1], 0, ()) for rank in ranks]

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        out = self.get_default_indexing_maps()[-1]
        parallel, reduction = IteratorTypeAttr.parallel(), IteratorTypeAttr.reduction()
        return ArrayAttr([parallel if is_kept else reduction for is_kept in out.used_dims_bit_vector()])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes: dict[str, Attribute] = {}
        while (keyword := parser.parse_optional_keyword_in(_KEYWORDS)) is not None:
            parser.parse_punctuation("=")
            attributes[keyword] = parser.parse_attribute()
        attributes |= parser.parse_optional_attr_dict()
        inputs, outputs = parse_group(parser, "ins"), parse_group(parser, "outs")
        if parser.parse_optional_keyword("attrs") is not None:  # as xDSL prints them
            parser.parse_punctuation("=")
        attributes |= parser.parse_optional_attr_dict()
        results = parse_result_types(parser)
        if parser.parse_optional_keyword("indexing_maps") is not None:  # where MLIR 20 prints them
            parser.parse_punctuation("=")
            attributes["indexing_maps"] = parser.parse_attribute()
        properties = {key: attributes.pop(key) for key in (*_KEYWORDS, *_OTHER_PROPERTIES) if key in attributes}
        if not inputs or len(outputs) != 1:
            raise VerifyException(f"{cls.name}: expected inputs and one output")
        region = cls._region([*inputs, *outputs], properties)
        return cls(inputs, outputs, [results], properties, attributes, region)

    def print(self, printer: Printer) -> None:
        attributes = self.attributes | self.properties
        del attributes["operandSegmentSizes"]
        for keyword in _KEYWORDS:
            if keyword in attributes:
                printer.print_string(f" {keyword} = ")
                printer.print_attribute(attributes.pop(keyword))
        printer.print_op_attributes(attributes)
        print_group(printer, "ins", self.inputs)
        print_group(printer, "outs", self.outputs)
        for type in self.result_types:
            printer.print_string(" -> ")
            printer.print_attribute(type)


def _case_of(attribute: Attribute | None) -> str | None:
    """`add`, of `#linalg.binary_fn<add>`."""
    return None if attribute is None else cast(UnregisteredAttr, attribute).value.data.strip()


def _named(name: str) -> type[Operation]:
    members: dict[str, Any] = {"name": f"linalg.{name}", "SHORT_NAME": name}
    members["__annotations__"] = {"SHORT_NAME": ClassVar[str]}
    return irdl_op_definition(type(f"{name.title().replace('_', '')}Op", (_NamedOp,), members))


@cache
def named_op(name: str) -> type[Operation] | None:
    """Each is defined when it is first read: that takes a millisecond."""
    short = name.removeprefix("linalg.")
    return (
        _named(short) if any(short in each for each in (_ELEMENTWISE, _CONTRACTIONS, CONVOLUTIONS, POOLINGS)) else None
    )
