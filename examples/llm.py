"""Answers a question with a language model, all of whose kernels ptoc compiles. It needs torch and transformers."""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--tokens", type=int, default=64, help="the most that the answer may have")
    parser.add_argument("--target", help="cpu, interp, sim or npu")
    parser.add_argument("--export", metavar="DIR", help="writes each kernel as Ascend C, and report.md")
    given = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(given.model)
    model = AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
    options = {"fallback": False, "target": given.target, "export": given.export}
    model.forward = torch.compile(model.forward, backend="ptoc", options=options)

    chat = [{"role": "user", "content": given.question}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    streamer = TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
    model.generate(**inputs, max_new_tokens=given.tokens, do_sample=False, streamer=streamer)


if __name__ == "__main__":
    main()
