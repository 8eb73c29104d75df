"""The pto dialect: tile buffers and the ops on them, in PTOAS's syntax."""

# ruff: noqa: F401
# pyright: reportUnusedImport=false

from xdsl.ir import Dialect, Operation

from ptoc.dialects.pto import (
    apply,
    arg_reductions,
    broadcasts,
    caches,
    conversion,
    cores,
    former_names,
    gathers,
    generators,
    indices,
    irregular,
    masks,
    matmul,
    movement,
    partial,
    quantisation,
    rearranging,
    reductions,
    row_sort,
    scans,
    sorts,
    sync,
    tables,
    tile_scalar,
    tile_tile,
    tiles,
    views,
)
from ptoc.dialects.pto.apply import TApplyOp
from ptoc.dialects.pto.arch import (
    ENTRY,
    ENTRY_MARKS,
    INDEPENDENT,
    PORTABLE,
    SCHEDULED,
    TARGET_ARCH,
    Arch,
    arch_of,
    has_mark,
    is_marked_entry,
    set_arch,
)
from ptoc.dialects.pto.arg_reductions import ArgReductionOp, TColArgMaxOp, TColArgMinOp, TRowArgMaxOp, TRowArgMinOp
from ptoc.dialects.pto.attributes import (
    ATTRIBUTES,
    PRECISION_ATTRS,
    AccToVecMode,
    AtomicType,
    AtomicTypeAttr,
    CmpMode,
    CmpModeAttr,
    EnumAttr,
    Event,
    EventAttr,
    KernelKind,
    KernelKindAttr,
    OpClass,
    OpClassAttr,
    Phase,
    Pipe,
    PipeAttr,
    Precision,
    PrecisionAttr,
    RoundModeAttr,
    Saturation,
    SaturationAttr,
    TileRoundMode,
    ViewLayout,
    ViewLayoutAttr,
)
from ptoc.dialects.pto.base import Access, PipeOp, PtoOp, TileOp
from ptoc.dialects.pto.broadcasts import (
    ColumnBroadcastOp,
    RowBroadcastOp,
    TColExpandAddOp,
    TColExpandDivOp,
    TColExpandExpDifOp,
    TColExpandMaxOp,
    TColExpandMinOp,
    TColExpandMulOp,
    TColExpandOp,
    TColExpandSubOp,
    TRowExpandAddOp,
    TRowExpandDivOp,
    TRowExpandExpDifOp,
    TRowExpandMaxOp,
    TRowExpandMinOp,
    TRowExpandMulOp,
    TRowExpandOp,
    TRowExpandSubOp,
)
from ptoc.dialects.pto.caches import CacheInvalidOp, FenceOp
from ptoc.dialects.pto.conversion import TCvtOp
from ptoc.dialects.pto.cores import (
    CoreQueryOp,
    GetBlockIdxOp,
    GetBlockNumOp,
    GetSubblockIdxOp,
    GetSubblockNumOp,
    SectionCubeOp,
    SectionOp,
    SectionVectorOp,
    SubblockQueryOp,
)
from ptoc.dialects.pto.cube_copies import (
    CubeCopyOp,
    CubeExtractOp,
    CubeInsertOp,
    CubeLoadOp,
    CubeMoveOp,
    CubeMovOp,
    CubeOp,
    CubeStoreOp,
    CubeTransferOp,
    MatExpandOp,
    MatFillOp,
    MatFillPadOp,
)
from ptoc.dialects.pto.elementwise_op import ElementwiseOp, Input
from ptoc.dialects.pto.gathers import (
    MaskPattern,
    MaskPatternAttr,
    PatternOp,
    TGatherCompareOp,
    TGatherOp,
    TGatherPatternOp,
    TScatterOp,
    TScatterPatternOp,
)
from ptoc.dialects.pto.generators import TCiOp, TTriOp
from ptoc.dialects.pto.hardware import BLOCK_BYTES, Core, Memory, Space, core_of, stated_kind
from ptoc.dialects.pto.indices import REPORTED_AS, IndexingOp, TCheckIndicesOp
from ptoc.dialects.pto.irregular import IrregularOp, TExtractOp, TFillPadOp
from ptoc.dialects.pto.masks import COMPARISONS, CompareOp, TCmpOp, TCmpSOp, TSelOp, TSelSOp
from ptoc.dialects.pto.matmul import MatmulOp, TGemvAccOp, TGemvBiasOp, TGemvOp, TMatmulAccOp, TMatmulBiasOp, TMatmulOp
from ptoc.dialects.pto.movement import (
    LoadScalarOp,
    ScalarAccessOp,
    StoreScalarOp,
    TGetValOp,
    TLoadOp,
    TransferOp,
    TSetValOp,
    TStoreOp,
)
from ptoc.dialects.pto.ordering import OrderingOp
from ptoc.dialects.pto.partial import PartialOp, TPartAddOp, TPartMaxOp, TPartMinOp, TPartMulOp
from ptoc.dialects.pto.quantisation import QuantType, QuantTypeAttr, TDequantOp, TQuantOp
from ptoc.dialects.pto.rearranging import TConcatOp, TInsertOp, TTransOp
from ptoc.dialects.pto.reductions import (
    ColumnReductionOp,
    ReductionOp,
    RowReductionOp,
    TColMaxOp,
    TColMinOp,
    TColProdOp,
    TColSumOp,
    TRowMaxOp,
    TRowMinOp,
    TRowProdOp,
    TRowSumOp,
)
from ptoc.dialects.pto.registry import ops_in
from ptoc.dialects.pto.row_sort import TRowSortOp
from ptoc.dialects.pto.scans import ScanOp, TColCumProdOp, TColCumSumOp, TRowCumProdOp, TRowCumSumOp, scan_op
from ptoc.dialects.pto.selection import elementwise, ptoas_op, reduction
from ptoc.dialects.pto.sorts import SortOp, TMrgSortOp, TSort32Op
from ptoc.dialects.pto.sync import (
    BarrierOp,
    BarrierSyncOp,
    DrainOp,
    DynamicFlagOp,
    FlagOp,
    OpClassFlagOp,
    RecordEventOp,
    SetFlagDynOp,
    SetFlagOp,
    StaticFlagOp,
    SyncOp,
    WaitEventOp,
    WaitFlagDynOp,
    WaitFlagOp,
)
from ptoc.dialects.pto.tables import (
    TABLE_ATTRIBUTES,
    Coalesce,
    CoalesceAttr,
    GatherOobAttr,
    MatGatherOp,
    MGatherOp,
    MScatterOp,
    OutOfBounds,
    ScatterAtomic,
    ScatterAtomicAttr,
    ScatterOobAttr,
    TableOp,
)
from ptoc.dialects.pto.tile_scalar import (
    TAddSCOp,
    TAddSOp,
    TAndSOp,
    TAxpyOp,
    TDivSOp,
    TExpandSOp,
    TFmodSOp,
    TileScalarOp,
    TLReluOp,
    TMaxSOp,
    TMinSOp,
    TMulSOp,
    TOrSOp,
    TPowSOp,
    TRemSOp,
    TShlSOp,
    TShrSOp,
    TSubSCOp,
    TSubSOp,
    TXorSOp,
)
from ptoc.dialects.pto.tile_tile import (
    BinaryOp,
    TAbsOp,
    TAddCOp,
    TAddOp,
    TAddReluOp,
    TAndOp,
    TDivOp,
    TExpOp,
    TFmodOp,
    TLogOp,
    TMaxOp,
    TMinOp,
    TMovOp,
    TMulOp,
    TNegOp,
    TNotOp,
    TOrOp,
    TPowOp,
    TPReluOp,
    TRecipOp,
    TReluOp,
    TRemOp,
    TRsqrtOp,
    TShlOp,
    TShrOp,
    TSqrtOp,
    TSubCOp,
    TSubOp,
    TXorOp,
    UnaryOp,
)
from ptoc.dialects.pto.tiles import (
    AllocTileOp,
    BitcastOp,
    GetValidShapeOp,
    ReinterpretOp,
    SetValidShapeOp,
    SubviewOp,
    TileAliasOp,
    TileHandleOp,
    TReshapeOp,
)
from ptoc.dialects.pto.types import (
    BoxLayout,
    Extent,
    Layout,
    Pad,
    PartitionViewType,
    PtrType,
    TensorViewType,
    Tile,
    TileType,
    ViewType,
    space_of,
    tile_of,
)
from ptoc.dialects.pto.views import (
    AddPtrOp,
    GetTensorViewDimOp,
    GetTensorViewStrideOp,
    MakeTensorViewOp,
    PartitionViewOp,
    ViewOp,
    ViewQueryOp,
    pointer_of,
    view_of,
)

AnyHandleOp = ViewOp | ViewQueryOp | TileHandleOp | SetValidShapeOp | GetValidShapeOp
"""The ops that make, change or read a handle, and touch no memory."""

PTO = Dialect(
    "pto",
    ops_in(
        apply,
        arg_reductions,
        broadcasts,
        caches,
        conversion,
        cores,
        former_names,
        gathers,
        generators,
        indices,
        irregular,
        masks,
        matmul,
        movement,
        partial,
        quantisation,
        rearranging,
        reductions,
        row_sort,
        scans,
        sorts,
        sync,
        tables,
        tile_scalar,
        tile_tile,
        tiles,
        views,
        kind=Operation,
    ),
    [
        PtrType,
        TensorViewType,
        PartitionViewType,
        TileType,
        MaskPatternAttr,
        QuantTypeAttr,
        *ATTRIBUTES,
        *TABLE_ATTRIBUTES,
    ],
)
