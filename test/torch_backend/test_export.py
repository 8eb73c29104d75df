"""The option `export`, and the example that shows it."""

import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
import transformers
from torch.nn import functional

from support.compiled import assert_same, compiled


def layers(ids, table, weights):
    x = functional.embedding(ids, table)
    for weight in weights:
        x = functional.silu(x @ weight.T)
    return x


def test_each_kernel_is_written_once_and_the_report_adds_up(tmp_path):
    table, weights = torch.randn(50, 32), list((torch.randn(3, 32, 32) / 6).unbind())
    ours = compiled(layers, export=tmp_path / "out", arch="a5")
    for count in (8, 8, 20, 30):
        ids = torch.randint(50, (count,))
        assert_same(ours(ids, table, weights), layers(ids, table, weights))
    _, *graphs = (tmp_path / "out/report.md").read_text().split("\n## ")
    assert len(graphs) == 2  # for 8 tokens, and for any number
    for graph, count in zip(graphs, (8, 20), strict=True):
        rows = [line.split(" | ") for line in graph.splitlines() if line.startswith("| [")]
        assert sorted(int(row[2]) for row in rows) == [1, 3]
        a3, a5, a3_token, a5_token = map(float, re.findall(r"([\d.]+) µs on A[35]", graph))
        for column, total, per_token in ((3, a3, a3_token), (5, a5, a5_token)):
            assert 0 < total == pytest.approx(sum(int(row[2]) * float(row[column]) for row in rows), abs=0.25)
            assert per_token == pytest.approx(total / count, abs=0.06)
        for name in (row[0].split("`")[1] for row in rows):
            assert f"{name}_run" in (tmp_path / "out" / f"{name}.h").read_text()
            assert "__global__" in (tmp_path / "out" / f"{name}.asc").read_text()


def test_a_folder_that_cannot_be_written_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Exception, match=r"cannot (write|make|create).*file"):
        compiled(lambda x: x + 1, export=tmp_path / "file")(torch.ones(3))


def test_the_example_exports_a_small_model(tmp_path, monkeypatch, capsys):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(vocab_size=49152, num_hidden_layers=2, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(tmp_path)
    arguments = ["--model", str(tmp_path), "--tokens", "2", "--export", str(tmp_path / "out")]
    monkeypatch.setattr(sys, "argv", ["llm.py", *arguments])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/llm.py"), run_name="__main__")
    report = (tmp_path / "out/report.md").read_text()
    assert capsys.readouterr().out.strip() and "It has 1 token, so" in report and "`attention_" in report
