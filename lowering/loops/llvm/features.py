"""What the emitter may assume of the processor."""

from dataclasses import dataclass
from enum import Enum, auto


class DotProduct(Enum):
    """An instruction that adds a few products to each 32-bit lane."""

    INTEGER_PAIRS = auto()
    SIGNED_BYTES = auto()
    MIXED_BYTES = auto()
    """Unsigned bytes by signed ones."""
    BF16_PAIRS = auto()


@dataclass(frozen=True)
class Features:
    """The defaults hold everywhere. Without a feature LLVM would call a library, or branch on every lane."""

    register_bits: int = 128
    registers: int = 16
    half_conversions: bool = False
    rounding: bool = False
    fused_multiply_add: bool = False
    scaling: bool = False
    """AVX-512's multiplication by a power of two that a float gives."""
    masked_element_bits: tuple[int, ...] = ()
    """The element widths that have masked loads and stores."""
    dot_products: frozenset[DotProduct] = frozenset()

    @staticmethod
    def of(triple: str, features: str) -> "Features":
        """Read an LLVM triple and feature string, such as `+avx2,-avx512f`."""
        signs = {feature[1:]: feature[:1] for feature in features.split(",")}
        enabled = {feature for feature, sign in signs.items() if sign == "+"}
        if triple.startswith(("aarch64", "arm64")):
            products = frozenset([DotProduct.SIGNED_BYTES] * ("dotprod" in enabled))
            return Features(
                128, 32, half_conversions=True, rounding=True, fused_multiply_add=True, dot_products=products
            )
        is_wide = "avx512bw" in enabled
        has = {
            DotProduct.INTEGER_PAIRS: triple.startswith("x86_64"),
            DotProduct.MIXED_BYTES: ("avx512vnni" if is_wide else "avxvnni") in enabled,
            DotProduct.BF16_PAIRS: is_wide and "avx512bf16" in enabled,
        }
        return Features(
            register_bits=512 if is_wide else 256 if "avx2" in enabled else 128,
            registers=32 if is_wide else 16,
            half_conversions="f16c" in enabled,
            rounding="sse4.1" in enabled,
            fused_multiply_add="fma" in enabled,
            scaling=is_wide,
            masked_element_bits=(8, 16, 32, 64) if is_wide else (32, 64) if "avx" in enabled else (),
            dot_products=frozenset(kind for kind, is_there in has.items() if is_there),
        )

    @property
    def lanes(self) -> int:
        """How many f32 values fill a register."""
        return self.register_bits // 32
