"""Ops about the core that runs a kernel. A kernel runs once for each block, with its own tile memory."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Region
from xdsl.irdl import irdl_op_definition, region_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, Pure

from ptoc.dialects.pto.attributes import KernelKind
from ptoc.dialects.pto.base import PtoOp


class CoreQueryOp(PtoOp):
    result = result_def(i64)
    traits = traits_def(Pure())

    def __init__(self) -> None:
        super().__init__(result_types=[i64])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls().with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class GetBlockIdxOp(CoreQueryOp):
    """Which block this is, from 0."""

    name = "pto.get_block_idx"


@irdl_op_definition
class GetBlockNumOp(CoreQueryOp):
    """How many blocks were launched."""

    name = "pto.get_block_num"


class SubblockQueryOp(CoreQueryOp):
    VALUE: ClassVar[int]
    """The answer in a kernel that has no cube part."""


@irdl_op_definition
class GetSubblockIdxOp(SubblockQueryOp):
    """Which of its block's vector cores this is."""

    name = "pto.get_subblock_idx"
    VALUE: ClassVar = 0


@irdl_op_definition
class GetSubblockNumOp(SubblockQueryOp):
    """How many vector cores a block has."""

    name = "pto.get_subblock_num"
    VALUE: ClassVar = 1


class SectionOp(PtoOp):
    """Code that only one kind of core runs."""

    KIND: ClassVar[KernelKind]

    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def __init__(self, body: Region) -> None:
        super().__init__(regions=[body])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        body = parser.parse_region()
        if not body.blocks:
            body.add_block(Block())
        return cls(body).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.body)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class SectionVectorOp(SectionOp):
    """Code for vector cores only."""

    name = "pto.section.vector"
    KIND: ClassVar = KernelKind.VECTOR


@irdl_op_definition
class SectionCubeOp(SectionOp):
    """Code for cube cores only."""

    name = "pto.section.cube"
    KIND: ClassVar = KernelKind.CUBE
