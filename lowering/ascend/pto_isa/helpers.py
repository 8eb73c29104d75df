"""The types and functions that emitted PTO-ISA source defines for itself, if it uses them."""

from typing import Final

_PLANE: Final = """\
template <typename T>
using Global{lines} =
    GlobalTensor<T, Shape<1, 1, 1, DYNAMIC, DYNAMIC>, pto::Stride<1, 1, 1, {strides}>, Layout::{layout}>;"""
ROWS: Final = _PLANE.format(lines="Rows", strides="DYNAMIC, 1", layout="ND")
COLUMNS: Final = _PLANE.format(lines="Columns", strides="1, DYNAMIC", layout="DN")
START: Final = """\
// Sets what an earlier kernel may have changed: the vector mask, and that halves overflow to infinity and keep NaNs.
AICORE inline void ResetCore() {
#ifdef __CCE_AICORE__
    set_mask_norm();
    set_vector_mask(-1, -1);
    set_ctrl(sbitset1(get_ctrl(), 48));
#endif
}"""
START_CUBE: Final = """\
// Sets what an earlier kernel may have changed: that stores do not add, and that sums keep infinities and NaNs.
AICORE inline void ResetCube() {
#ifdef __CCE_AICORE__
    set_atomic_none();
    set_ctrl(sbitset1(get_ctrl(), 48));
#endif
}"""
COUNTERS: Final = """\
// Where the device keeps the counters of the signals between cores. The function is in libruntime.
extern "C" int32_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length);
inline uint64_t SignalCounters() {
    uint64_t address = 0;
    uint32_t length = 0;
    rtGetC2cCtrlAddr(&address, &length);
    return address;
}"""
TRAP: Final = """\
// For an address or a stride, known only at run time, with which the kernel cannot go on.
AICORE inline void Trap() {
#ifdef __CCE_AICORE__
    trap();
#else
    __builtin_trap();
#endif
}"""
LOAD_FRESH: Final = """\
// The scalar cache does not notice a TSTORE.
template <typename T> AICORE inline T LoadFresh(__gm__ T* address) {
#ifdef __CCE_AICORE__
    dcci(address, SINGLE_CACHE_LINE);
#endif
    return *address;
}"""
STORE_EXTREME: Final = """\
// TSTORE can only add, but the chip's copy can also keep the larger or the smaller element.
template <bool keeps_larger, typename Window, typename Source>
AICORE inline void StoreExtreme(Window& to, Source& from) {
#ifdef __CCE_AICORE__
    SetAtomicAdd<typename Window::DType>();
    keeps_larger ? set_atomic_max() : set_atomic_min();
    TSTORE(to, from);
    set_atomic_none();
#else
    for (int row = 0; row < from.GetValidRow(); ++row) {
        for (int col = 0; col < from.GetValidCol(); ++col) {
            auto& old = to.data()[row * to.GetStride(3) + col * to.GetStride(4)];
            const auto value = from.data()[row * Source::RowStride + col * Source::ColStride];
            if (value != value || (keeps_larger ? value > old : value < old)) old = value;
        }
    }
#endif
}"""
INVALIDATE: Final = """\
AICORE inline void InvalidateCache(__gm__ void* line, bool all) {
#ifdef __CCE_AICORE__
    if (all) dcci(line, ENTIRE_DATA_CACHE); else dcci(line, SINGLE_CACHE_LINE);
#endif
}"""
FENCE: Final = """\
AICORE inline void Fence() {
    pipe_barrier(PIPE_ALL);
#ifdef __CCE_AICORE__
    dsb(DSB_DDR);
#endif
}"""
