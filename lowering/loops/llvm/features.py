"""What the emitter may assume of the processor."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Features:
    """The defaults hold everywhere. Without a feature LLVM would call a library, or branch on every lane."""

    register_bits: int = 128
    half_conversions: bool = False
    rounding: bool = False
    fused_multiply_add: bool = False
    scaling: bool = False
    """AVX-512's multiplication by a power of two that a float gives."""
    masked_element_bits: tuple[int, ...] = ()
    """The element widths that have masked loads and stores."""

    @staticmethod
    def of(triple: str, features: str) -> "Features":
        """Read an LLVM triple and feature string, such as `+avx2,-avx512f`."""
        if triple.startswith(("aarch64", "arm64")):
            return Features(half_conversions=True, rounding=True, fused_multiply_add=True)
        enabled = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
        return Features(
            register_bits=512 if "avx512bw" in enabled else 256 if "avx2" in enabled else 128,
            half_conversions="f16c" in enabled,
            rounding="sse4.1" in enabled,
            fused_multiply_add="fma" in enabled,
            scaling="avx512bw" in enabled,
            masked_element_bits=(8, 16, 32, 64) if "avx512bw" in enabled else (32, 64) if "avx" in enabled else (),
        )

    @property
    def lanes(self) -> int:
        """How many f32 values fill a register."""
        return self.register_bits // 32
