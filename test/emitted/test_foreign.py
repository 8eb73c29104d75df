"""Functions as other compilers write them, as Ascend C on the host model."""

from ptoc.embedding import lower, parse, to_text
from support.chips import on_both_archs, on_host_model, scheduled
from support.foreign import CASES


@on_both_archs
def test_values(arch):
    texts = (to_text(lower(parse(case.text), "scheduled", arch)) for case in CASES.values())
    for kernel, (name, case) in zip(
        on_host_model([scheduled(text, arch) for text in texts], arch), CASES.items(), strict=True
    ):
        print(name)
        case.compare(case.results_of(kernel), case.expected())
