"""The C++ that entries are written with, and a size's formula in its terms."""

import re
from collections.abc import Mapping
from typing import Final

from ptoc.dialects.pto.hardware import MAX_COPY_GAP_BYTES
from ptoc.dialects.pto.program import Formula, Size
from ptoc.dialects.pto_tensor import MAX_RANK
from ptoc.lowering.ascend.cpp.code import integer
from ptoc.lowering.shipping.entry import Number

WORKSPACE_ALIGNMENT: Final = 32

# Each means what its namesake in `OPERATORS` does.
_FUNCTIONS: Final = {
    "mul": "Times",
    "div": "FloorQuotient",
    "trunc_div": "Quotient",
    "rem": "Remainder",
    "min": "Least",
    "max": "Greatest",
    "shl": "ShiftedLeft",
    "shr": "ShiftedRight",
    "unsigned": "AsUnsigned",
    "signed": "AsSigned",
}
_INFIX: Final = {"add": "+", "and": "&", "or": "|", "xor": "^", "eq": "==", "lt": "<"}

# A routine uses only those above it.
_ROUTINES: Final = {
    "Size": "using Size = __int128;  // so that no sum of 64-bit sizes wraps",
    "MOST_BYTES": "constexpr Size MOST_BYTES = Size(1) << 62;",
    "Least": "Size Least(Size a, Size b) { return a < b ? a : b; }",
    "Greatest": "Size Greatest(Size a, Size b) { return a < b ? b : a; }",
    "Times": """\
// Stops far above any real size, and so does not wrap either.
Size Times(Size a, Size b) {
    const Size most = Size(1) << 112;
    if (a != 0 && Greatest(b, -b) > most / Greatest(a, -a)) return (a < 0) == (b < 0) ? most : -most;
    return a * b;
}""",
    "Quotient": "Size Quotient(Size a, Size b) { return b == 0 ? 0 : a / b; }",
    "Remainder": "Size Remainder(Size a, Size b) { return b == 0 ? 0 : a % b; }",
    "FloorQuotient": "Size FloorQuotient(Size a, Size b) { return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0; }",
    "ShiftedLeft": "Size ShiftedLeft(Size a, Size n) { return 0 <= n && n < 64 ? Times(a, Size(1) << n) : 0; }",
    "ShiftedRight": "Size ShiftedRight(Size a, Size n) { return a >> (0 <= n && n < 64 ? n : 64); }",
    "AsUnsigned": "Size AsUnsigned(Size a, Size bits) { return a & ((Size(1) << Least(Greatest(bits, 1), 64)) - 1); }",
    "AsSigned": """\
Size AsSigned(Size a, Size bits) {
    const Size middle = AsUnsigned(-1, bits) / 2 + 1;
    return AsUnsigned(a + middle, bits) - middle;
}""",
    "PartBytes": """\
// Each part of a workspace starts on a cache line of its own.
Size PartBytes(Size elements, int element) { return (Times(Greatest(elements, 0), element) + 511) / 512 * 512; }""",
    "Address": """\
// Becomes whichever pointer a launcher takes.
struct Address {
    const void* value;
    template <typename T> operator T*() const { return static_cast<T*>(const_cast<void*>(value)); }
};""",
    "Array": f"""\
// Where the elements of an argument lie. Without strides it is dense.
struct Array {{
    Size start, bytes = 0;
    Size pitch = 0, slab = 0;  // in bytes: the step along the outermost axis, and what one step holds
    int64_t shape[{MAX_RANK}] = {{}};
    int64_t strides[{MAX_RANK}] = {{}};  // as a kernel expects them: where a stride has no effect, it is the dense one
    bool hasSizes = true, hasRows = true, isPlaced;

    Array(const void* address, int element, std::initializer_list<Size> sizes, std::initializer_list<Size> given = {{}})
        : start(reinterpret_cast<uintptr_t>(address)) {{
        bool isEmpty = false;
        for (const Size size : sizes) isEmpty |= size == 0, hasSizes &= size >= 0;
        Size dense = 1, reach = 1;
        for (size_t axis = sizes.size(); axis-- > 0;) {{
            const Size size = sizes.begin()[axis];
            const Size stride = given.size() == 0 || size < 2 || isEmpty ? dense : given.begin()[axis];
            if (size > 1 && !isEmpty) {{
                const Size longest = reach == 1 ? 1 : Greatest(dense, {MAX_COPY_GAP_BYTES}u / element);
                hasRows &= reach <= stride && stride <= longest;
                pitch = Times(stride, element), slab = Times(reach, element);
                reach += Times(size - 1, stride);
            }}
            shape[axis] = int64_t(size), strides[axis] = int64_t(stride);
            dense = Times(dense, size);
        }}
        bytes = isEmpty ? 0 : Times(reach, element);
        hasSizes &= bytes < MOST_BYTES;
        isPlaced = isEmpty || (start != 0 && start % element == 0);
    }}

    bool IsApartFrom(const Array& other) const {{
        if (bytes == 0 || other.bytes == 0) return true;
        if (start + bytes <= other.start || other.start + other.bytes <= start) return true;
        if (pitch != other.pitch || pitch == 0) return false;
        const Size gap = ((other.start - start) % pitch + pitch) % pitch;  // as between columns of one matrix
        return slab <= gap && gap + other.slab <= pitch;
    }}

    bool IsSameAs(const Array& other) const {{
        bool isSame = start == other.start && bytes == other.bytes;
        for (int axis = 0; axis < {MAX_RANK}; ++axis) {{
            isSame &= shape[axis] == other.shape[axis] && strides[axis] == other.strides[axis];
        }}
        return isSame;
    }}
}};""",
    "Launches": """\
// Keeps the first failure of the runtime. A launcher returns nothing, and leaves its status with the thread.
struct Launches {
    aclError status = ACL_SUCCESS;

    // The cores of one kind on this thread's device, but at most `wanted`.
    uint32_t Blocks(aclrtDevAttr kind, Size wanted) {
        int32_t device = 0;
        int64_t cores = 1;
        if (status == ACL_SUCCESS) status = aclrtGetDevice(&device);
        if (status == ACL_SUCCESS) status = aclrtGetDeviceInfo(device, kind, &cores);
        return uint32_t(Greatest(Least(cores, wanted), 1));
    }

    template <typename Launcher, typename... Arguments> void Add(Launcher launcher, Arguments... arguments) {
        if (status != ACL_SUCCESS) return;
        aclrtGetLastError(ACL_RT_THREAD_LEVEL);  // forgets an earlier failure, which is not this launch's
        launcher(arguments...);
        status = aclrtGetLastError(ACL_RT_THREAD_LEVEL);
    }
};""",
}


def expression(size: Size, numbers: Mapping[Size, Number], *, is_operand: bool = False) -> str:
    """`size` in C++, where no step of it can overflow."""
    if isinstance(size, int):
        return str(integer(size))
    if not isinstance(size, Formula):
        name, type, *_ = numbers[size]
        return name if type.is_signed or not type.is_integer else f"int{type.bits}_t({name})"  # formulas read it so
    if size.operator in _FUNCTIONS:
        return f"{_FUNCTIONS[size.operator]}({expression(size.lhs, numbers)}, {expression(size.rhs, numbers)})"
    lhs, rhs = (expression(side, numbers, is_operand=True) for side in (size.lhs, size.rhs))
    text = f"{lhs if isinstance(size.lhs, Formula) else f'Size({lhs})'} {_INFIX[size.operator]} {rhs}"
    return f"Size({text})" if size.operator in ("eq", "lt") else f"({text})" if is_operand else text


def definitions(code: str) -> list[str]:
    """The routines that `code` uses, and those that they use."""
    used, found = _names_in(code), list[str]()
    for name, text in reversed(_ROUTINES.items()):
        if name in used:
            found.insert(0, text)
            used |= _names_in(text)
    return found


def _names_in(code: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r'"[^"\n]*"|//.*', "", code)))
