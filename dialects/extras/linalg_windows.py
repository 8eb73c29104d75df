"""The maps of the named convolutions and poolings of `linalg`."""

from collections.abc import Mapping, Sequence
from typing import Final

from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.utils.exceptions import VerifyException

CONVOLUTIONS: Final[Mapping[str, str]] = {
    "conv_1d": "W,w,W", "conv_2d": "HW,hw,HW", "conv_3d": "DHW,dhw,DHW",
    "conv_1d_nwc_wcf": "nWc,wcf,nWf", "conv_1d_ncw_fcw": "ncW,fcw,nfW",
    "conv_2d_nhwc_hwcf": "nHWc,hwcf,nHWf", "conv_2d_nhwc_fhwc": "nHWc,fhwc,nHWf", "conv_2d_nchw_fchw": "ncHW,fchw,nfHW",
    "conv_2d_ngchw_fgchw": "ngcHW,fgchw,ngfHW", "conv_2d_ngchw_gfchw": "ngcHW,gfchw,ngfHW",
    "conv_2d_nhwgc_gfhwc": "nHWgc,gfhwc,nHWgf",
    "depthwise_conv_1d_nwc_wc": "nWc,wc,nWc", "depthwise_conv_1d_ncw_cw": "ncW,cw,ncW",
    "depthwise_conv_1d_nwc_wcm": "nWc,wcm,nWcm",
    "depthwise_conv_2d_nhwc_hwc": "nHWc,hwc,nHWc", "depthwise_conv_2d_nchw_chw": "ncHW,chw,ncHW",
    "depthwise_conv_2d_nhwc_hwcm": "nHWc,hwcm,nHWcm",
}  # fmt: skip
"""The axes of the input, the window and the output. A capital is a spatial axis, and its small letter the window's."""
POOLINGS: Final[Mapping[str, str]] = {
    f"pooling_{layout.lower()}_{function}": f"{layout},{''.join(filter(str.isupper, layout)).lower()},{layout}"
    for layout in ("nWc", "ncW", "nHWc", "ncHW", "nDHWc")
    for function in ("sum", "max", "min", "max_unsigned", "min_unsigned")
}


def window_maps(layouts: str, strides: Sequence[int] | None, dilations: Sequence[int] | None) -> list[AffineMap]:
    source, window, out = layouts.split(",")
    loops = {name: AffineDimExpr(position) for position, name in enumerate(dict.fromkeys(out + window))}
    spatial = [name for name in out if name.isupper()]
    strides, dilations = strides or [1] * len(spatial), dilations or [1] * len(spatial)
    if not len(strides) == len(dilations) == len(spatial):
        raise VerifyException(f"expected {len(spatial)} strides and dilations")
    swept: dict[str, AffineExpr] = {
        name: loops[name] * stride + loops[name.lower()] * dilation
        for name, stride, dilation in zip(spatial, strides, dilations, strict=True)
    }
    results = [[swept.get(name, loops[name]) for name in source], *([loops[n] for n in each] for each in (window, out))]
    return [AffineMap(len(loops), 0, tuple(each)) for each in results]
