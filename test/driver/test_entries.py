"""Which function of a module is run."""

import pytest

import ptoc


def kernel(name, attributes="", body="", visibility=""):
    return f"""func.func {visibility} @{name}(%p: !pto.ptr<f32>) attributes {{{attributes}}} {{
      {body}
      return
    }}\n"""


CALL = "func.call @b(%p) : (!pto.ptr<f32>) -> ()"
CUBE = "pto.kernel_kind = #pto.kernel_kind<cube>"
DEVICE_FUNCTION = "func.func @a(%t: !pto.tile_buf<vec, 1x8xf32>) {\n return\n}\n"


@pytest.mark.parametrize(
    ("text", "entry", "chosen"),
    [
        (kernel("a"), None, "a"),
        (f"module {{ module {{ {kernel('a')} }} }}", None, "a"),
        *(
            (kernel("a") + kernel("b", mark), None, "b")
            for mark in ("pto.entry", "pto.kernel", "pto.aicore", "hacc.entry")
        ),
        (kernel("a", body=CALL) + kernel("b"), None, "a"),
        (kernel("a", visibility="private") + kernel("b"), None, "b"),
        (DEVICE_FUNCTION + kernel("b"), None, "b"),
        (kernel("a", CUBE) + kernel("b"), None, "b"),
        (kernel("a", "pto.entry", CALL) + kernel("b"), "@b", "b"),
        (kernel("a", "pto.entry", CALL) + kernel("b", visibility="private"), "b", "b"),
    ],
)
def test_the_entry_is_the_only_one_that_could_be_meant(text, entry, chosen):
    assert ptoc.compile(text, "interp", entry=entry).name == chosen


@pytest.mark.parametrize(
    ("text", "entry", "message"),
    [
        ("module {}", None, "there is no function to run"),
        (kernel("a") + kernel("b"), None, "name the entry to run: there are @a, @b"),
        (kernel("a"), "c", "there is no function @c; the functions are @a"),
        (DEVICE_FUNCTION, None, "@a cannot be launched: it takes a !pto.tile_buf"),
    ],
)
def test_no_entry_is_guessed(text, entry, message):
    with pytest.raises(ptoc.PtoError, match=message):
        ptoc.compile(text, "interp", entry=entry)


@pytest.mark.parametrize("target", ["cpu", "interp", "sim"])
def test_a_function_of_scalars_alone_can_be_launched(target):
    kernel = ptoc.compile("func.func @k(%n: index) {\n %q = arith.divsi %n, %n : index\n return\n}", target)
    assert kernel.run([0]).arguments == [0]
