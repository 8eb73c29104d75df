"""Turns any name into a C++ identifier that is safe and not yet taken."""

import re
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import Final

_KEYWORDS: Final = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield compl
    concept const const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else
    enum explicit export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
    typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
_PREDEFINED: Final = """
    I alloca ascendc_assert assert assert_perror block_idx block_num errno g_coreType half i386 issubnormal likely linux
    main math_errhandling offsetof sched_priority sigmask std stderr stdin stdout strdupa strndupa unix unlikely
"""
_MACRO_FAMILIES: Final = re.compile(
    r"(acl(rt)?[A-Z]|(si|sa|sigev|pthread|va)_)\w+|st_[acm]time|hto[bl]e\d+|[bl]e\d+toh|timer(add|sub|cmp|clear|isset)"
)
"""Of the C library and of ACL, which the vendor's headers include."""
_RESERVED: Final = frozenset((_KEYWORDS + _PREDEFINED).split())


def identifier(name: str) -> str:
    """The nearest thing to `name` that is no keyword and cannot be one of the library's types, functions or macros."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    if not plain[:1].isalpha():
        plain = f"v{plain}"
    is_suspect = plain in _RESERVED or plain.endswith("_t") or (len(plain) > 1 and plain[0].isupper())
    return f"{plain}_" if is_suspect or _MACRO_FAMILIES.fullmatch(plain) else plain


class Names:
    """The identifiers in scope. None hides another, and each is free again when its scope ends."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._next_suffix = dict.fromkeys(reserved, 1)
        self._undo: list[tuple[str, int | None]] = []

    def claim(self, name: str) -> str:
        base = candidate = identifier(name)
        while candidate in self._next_suffix:
            suffix = self._next_suffix[base]
            self._set(base, suffix + 1)
            candidate = identifier(f"{base}_{suffix}")
        self._set(candidate, 1)
        return candidate

    @contextmanager
    def scope(self) -> Generator[None]:
        depth = len(self._undo)
        yield
        while len(self._undo) > depth:
            name, suffix = self._undo.pop()
            if suffix is None:
                del self._next_suffix[name]
            else:
                self._next_suffix[name] = suffix

    def _set(self, name: str, suffix: int) -> None:
        self._undo.append((name, self._next_suffix.get(name)))
        self._next_suffix[name] = suffix
