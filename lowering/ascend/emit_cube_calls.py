"""Spells the cube core's calls in Ascend C."""

from collections.abc import Iterator, Mapping
from typing import Final

from ptoc.dialects.ascendc import cube
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.pto.attributes import AccToVecMode
from ptoc.lowering.ascend.cpp import Code, CppPrinter, call
from ptoc.lowering.ascend.cpp.code import type_name

_NO_PADDING: Final = "const uint8_t {}[] = {{0, 0, 0, 0}};"
_CALLS: Final[Mapping[type[cube.CubeCallOp], tuple[str, str]]] = {
    cube.NdToNzOp: ("DataCopy", "{layout}2NzParams(1, {rows}, {columns}, 0, {stride}, {block_step}, {row_step}, 0)"),
    cube.DataCopyOp: ("DataCopy", "DataCopyParams({count}, {length}, {source_gap}, {dst_gap})"),
    cube.FillOp: ("InitConstValue", "InitConstValueParams<{type}>({count}, {blocks}, {gap}, {value})"),
    cube.LoadDataOp: ("LoadData", "LoadData2DParams(0, {boxes}, {source_stride}, 0, {dst_gap}, {transposed}, 0)"),
    cube.LoadDataWithTransposeOp: (
        "LoadDataWithTranspose",
        "LoadData2dTransposeParams(0, {squares}, {source_stride}, {dst_gap}, {inner_gap})",
    ),
    cube.LoadData3DOp: (
        "LoadData",
        "LoadData3DParamsV2<{type}>({padding}, 1, {pitch}, {columns}, {columns}, {rows}, 0, 0, 1, 1, 1, 1, 1, 1, "
        "{transposed}, false, 0)",
    ),
    cube.LoadDataV2Op: (
        "LoadData",
        "LoadData2DParamsV2(0, 0, {down}, {across}, {source_stride}, {dst_stride}, {transposed}, 0)",
    ),
    cube.MmadOp: ("Mmad", "MmadParams({m}, {n}, {k}, {unit_flag}, {has_bias}, {starts_at_zero})"),
    cube.FixpipeOp: ("Fixpipe", "FixpipeParamsV220({n}, {m}, {source_stride}, {dst_stride}, {relu})"),
    cube.FixpipeV2Op: (
        "Fixpipe",
        "FixpipeParamsArch3510<CO2Layout::{layout}>({n}, {m}, {source_stride}, {dst_stride})",
    ),
    cube.ScaledCopyOp: (
        "DataCopy",
        "DataCopyCO12DstParams({n}, {m}, {dst_stride}, {source_stride}, {mode}, {relu}, {split}, {in_rows})",
    ),
}
"""The function of each op, and its last argument."""
_RECEIVERS: Final[Mapping[AccToVecMode, Mapping[str, int]]] = {
    AccToVecMode.CORE_0: {},
    AccToVecMode.CORE_1: {"subBlockId": 1},
    AccToVecMode.SPLIT_ROWS: {"dualDstCtl": 1},
    AccToVecMode.SPLIT_COLUMNS: {"dualDstCtl": 2},
}


def fixpipe_configs(op: cube.CubeCallOp) -> Iterator[str]:
    """What the call needs at file scope."""
    if isinstance(op, cube.FromAccOp) and _receivers(op) is not None:
        layout = "ROW_MAJOR" if op.boxed is None else "NZ"
        yield f"constexpr FixpipeConfig CFG_{layout}_UB{{CO2Layout::{layout}, true}};"


def _receivers(op: cube.FromAccOp) -> AccToVecMode | None:
    return op.receivers.data if isinstance(op, cube.FixpipeV2Op) and op.receivers is not None else None


def cube_statements(printer: CppPrinter, op: cube.CubeCallOp) -> Iterator[str]:
    """The call, with what has to be set before it and reset after it."""
    (function, template), element = _CALLS[type(op)], type_name(op.element)
    arguments: list[Code] = [*map(printer.code, op.arguments)]
    words: dict[str, object] = {name: printer.code(value) for name, value in op.fields.items()}
    words |= {option: _truth(option in op.attributes) for option in ("transposed", "relu", "split")}
    members: dict[str, object] = {}
    """Those that the struct's constructor does not take."""
    match op:
        case cube.NdToNzOp():
            words["layout"] = "Nd" if op.by_columns is None else "Dn"
        case cube.FillOp():
            arguments, words["value"] = arguments[:1], printer.scalars.converted(op.arguments[1], op.element)
        case cube.LoadData3DOp():
            words["padding"] = printer.names.claim("no_padding")
            yield _NO_PADDING.format(words["padding"])
        case cube.MmadOp():
            words["has_bias"] = _truth(len(arguments) == 4)
            words["starts_at_zero"] = _truth(len(arguments) == 3 and op.accumulates is None)
            members["disableGemv"] = _truth(op.no_gemv is not None)
        case cube.FromAccOp():
            words |= {"mode": f"QuantMode_t::{op.mode}", "in_rows": _truth(op.boxed is None)}
            words["layout"], members["unitFlag"] = "ROW_MAJOR" if op.boxed is None else "NZ", words["unit_flag"]
            if op.scaling is not None:
                yield f"{call('SetFixPipeConfig', arguments.pop())};"
            if isinstance(op, cube.ScaledCopyOp):
                yield from ["SetFixpipeNz2ndFlag(1, 0, 1);"] * (op.boxed is None)
            else:
                members |= {"quantPre": words["mode"], "isChannelSplit": words["split"]}
                members["reluEn"] = words["relu"] if isinstance(op, cube.FixpipeV2Op) else "false"
                members["deqScalar"] = call("uint64_t", arguments.pop()) if len(arguments) == 3 else 0
                if (receivers := _receivers(op)) is not None:
                    members |= _RECEIVERS[receivers]
                if op.boxed is not None or receivers is not None:
                    config = f"CFG_{words['layout']}" + "_UB" * (receivers is not None)
                    function += f"<{element}, {type_name(element_of(op.arguments[1]))}, {config}>"
        case _:
            pass
    parameters = template.format(type=element, **words)
    if changed := {
        key: value for key, value in members.items() if str(value) not in ("0", "false", "QuantMode_t::NoQuant")
    }:
        struct, _, fields = parameters.partition("(")
        parameters = printer.names.claim("params")
        yield f"{struct} {parameters}({fields};"
        yield from (f"{parameters}.{key} = {value};" for key, value in changed.items())
    statement = f"{call(function, *arguments, parameters)};"
    yield from (
        [f"SetAtomicAdd<{element}>();", statement, "SetAtomicNone();"] if "atomic" in op.attributes else [statement]
    )


def _truth(value: bool) -> str:
    return str(value).lower()
