"""Fuzzes the parser, the verifier and the passes with atheris, which has to be installed.

    python test/fuzz.py FOLDER -max_total_time=900

FOLDER keeps the inputs that reached new code, and gets a FOLDER.faults beside it with one input for each kind of fault.
"""

import random
import sys
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ptoc", "xdsl.parser"]):
    from support.mutation import check, mutated, samples

    SAMPLES = samples()

CORPUS = Path(sys.argv[1])
FAULTS = CORPUS.with_suffix(".faults")


def mutate(data, most_bytes, seed):
    chance = random.Random(seed)
    if chance.random() < 0.1:
        return atheris.Mutate(data, most_bytes)
    return mutated(data.decode(errors="replace"), chance).encode()[:most_bytes]


def run(data):
    try:
        check(data.decode(errors="replace"))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        path = FAULTS / f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}.mlir"
        if not path.exists():
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(traceback.format_exc())
            print(f"fault: {path}", file=sys.stderr)


if __name__ == "__main__":
    for folder in (CORPUS, FAULTS):
        folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(SAMPLES):
        (CORPUS / f"sample{number}").write_text(text)
    atheris.Setup(
        [*sys.argv, "-max_len=8000", "-timeout=120", f"-artifact_prefix={FAULTS}/"], run, custom_mutator=mutate
    )
    atheris.Fuzz()
