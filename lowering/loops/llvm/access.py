"""Loads and stores of vectors: contiguous, strided or scattered, with all lanes active or only the first few."""

from collections.abc import Callable
from dataclasses import dataclass

from ptoc.llvm_text import I32, NONTEMPORAL, VOID, Type, Value
from ptoc.lowering.loops.llvm.features import Features

CACHE_LINE, PAGE = 64, 4096


@dataclass
class Lanes:
    """A vector's worth of iterations, of which the first `active` exist. No other lane touches memory."""

    count: int
    active: Value
    features: Features

    @property
    def is_full(self) -> bool:
        return self.active.known == self.count

    def mask(self) -> Value:
        return self.active.code.vector(range(self.count), I32) < self.active.resize(I32)

    def load(self, address: Value, element: Type, stride: Value) -> Value:
        code, vector = address.code, Type(element.element, self.count)
        if stride.known in (1, -1) and isinstance(active := self.active.known, int):
            order = [min(lane, active - 1) for lane in range(self.count)]
            if stride.known == -1:
                address, order = address.offset(1 - active, element), [active - 1 - lane for lane in order]
            if self._needs_mask(element, active):
                loaded = self._load_masked(address, vector)
                return loaded if stride.known == 1 else loaded.shuffle(order)
            loaded = address.load(Type(element.element, active))
            return loaded if order == list(range(active)) else loaded.shuffle(order)
        if stride.known != 1:
            return self._load_lanes(address, element, self._strided(stride))
        if element.bits in self.features.masked_element_bits:
            return self._load_masked(address, vector)
        whole, partial, after = code.block("whole"), code.block("partial"), code.block("loaded", [vector])
        code.branch(self.active.eq(self.count), whole, partial)
        code.enter(whole)
        code.jump(after, address.load(vector))
        code.enter(partial)
        code.jump(after, self._load_lanes(address, element, self._strided(stride)))
        return code.enter(after)[0]

    def store(self, value: Value, address: Value, stride: Value) -> None:
        code, element = address.code, Type(value.type.element)
        value = value.spread(self.count)
        if stride.known == 1 and self.is_full:
            address.store(value)
        elif stride.known in (1, -1) and isinstance(active := self.active.known, int):
            first = address if stride.known == 1 else address.offset(1 - active, element)
            order = range(active)[:: int(stride.known)]
            if self._needs_mask(element, active):
                self._store_masked(
                    value if stride.known == 1 else value.shuffle([*order, *range(active, self.count)]), first
                )
            else:
                first.store(value.shuffle(order))
        elif stride.known != 1:
            self._store_lanes(value, address, self._strided(stride))
        else:
            whole, partial, after = code.block("whole"), code.block("partial"), code.block("stored")
            code.branch(self.active.eq(self.count), whole, partial)
            code.enter(whole)
            address.store(value)
            code.jump(after)
            code.enter(partial)
            if element.bits in self.features.masked_element_bits:
                self._store_masked(value, address)
            else:
                self._store_lanes(value, address, self._strided(stride))
            code.jump(after)
            code.enter(after)

    def _needs_mask(self, element: Type, active: int) -> bool:
        """For AVX-512, LLVM never finishes compiling some odd vectors of narrow elements, such as 46 bytes."""
        return element.bits < 32 and element.bits in self.features.masked_element_bits and active.bit_count() > 1

    def _load_masked(self, address: Value, vector: Type) -> Value:
        code = address.code
        return code.call(vector, f"llvm.masked.load.{vector.suffix}.p0", address, self.mask(), code.constant(0, vector))

    def _store_masked(self, value: Value, address: Value) -> None:
        address.code.call(VOID, f"llvm.masked.store.{value.type.suffix}.p0", value, address, self.mask())

    def gather(self, base: Value, element: Type, positions: Value) -> Value:
        return self._load_lanes(base, element, self._scattered(positions))

    def scatter(self, value: Value, base: Value, positions: Value) -> None:
        self._store_lanes(value.spread(self.count), base, self._scattered(positions))

    # Lanes that do not exist use the address of one that does, which takes no branch. They are stored first, and so
    # are overwritten.

    def _strided(self, stride: Value) -> list[Value]:
        code = stride.code
        if isinstance(self.active.known, int):
            return [stride * lane for lane in range(self.active.known)]
        last = self.active - 1
        return [code.index(0), *(stride * code.intrinsic("umin", last, lane) for lane in range(1, self.count))]

    def _scattered(self, positions: Value) -> list[Value]:
        if isinstance(self.active.known, int):
            return [positions.lane(lane) for lane in range(self.active.known)]
        positions = self.mask().select(positions, positions.lane(0))
        return [positions.lane(lane) for lane in range(self.count)]

    def _load_lanes(self, base: Value, element: Type, positions: list[Value]) -> Value:
        result = base.code.constant(0, Type(element.element, self.count))
        for lane, position in enumerate(positions):
            result = result.with_lane(lane, base.offset(position, element).load(element))
        return result

    def _store_lanes(self, value: Value, base: Value, positions: list[Value]) -> None:
        for lane, position in reversed(list(enumerate(positions))):
            base.offset(position, Type(value.type.element)).store(value.lane(lane))


def stream(value: Value, address: Value, streams: Value, otherwise: Callable[[], None]) -> None:
    """Stores a whole vector past the cache if `streams` holds and the address is aligned."""
    code = address.code
    alignment = min(CACHE_LINE, value.type.lanes * value.type.bits // 8)
    is_aligned = (address.convert("ptrtoint", I32) & alignment - 1).eq(0)
    streamed, cached, after = code.block("streamed"), code.block("cached"), code.block("stored")
    code.branch(streams & is_aligned, streamed, cached)
    code.enter(streamed)
    code.statement(f"store {value}, {address}, align {alignment}, !nontemporal {NONTEMPORAL}")
    code.jump(after)
    code.enter(cached)
    otherwise()
    code.jump(after)
    code.enter(after)
