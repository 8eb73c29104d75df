"""Functions as other compilers write them, as Ascend C on the host model."""

from ptoc.embedding import lower, parse, to_text
from support.chips import ARCHS, on_both_archs, on_host_model, scheduled
from support.foreign import CASES
from support.ops.case import IS_EXHAUSTIVE


@on_both_archs
def test_values(arch):
    names = [*CASES] if IS_EXHAUSTIVE else [*CASES][ARCHS.index(arch) :: 2]
    texts = (to_text(lower(parse(CASES[name].text), "scheduled", arch)) for name in names)
    for name, kernel in zip(names, on_host_model([scheduled(text, arch) for text in texts], arch), strict=True):
        print(name)
        CASES[name].compare(CASES[name].results_of(kernel), CASES[name].expected())
