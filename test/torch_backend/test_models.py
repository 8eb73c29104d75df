"""Whole models of `transformers`: small ones with random weights, and real ones that it downloads."""

import copy

import pytest
import torch
import transformers

from support.compiled import assert_same, builds, compiled, options_for
from support.targets import TARGETS

SMALL = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": None,
}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
DECODERS = {
    "llama": GROUPED,
    "qwen3": GROUPED,
    "gemma2": {**GROUPED, "sliding_window": 4},
    "gpt2": {},
    "gpt_neox": {},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32},
    "bloom": {},
}
ENCODERS = {"bert": {}, "roberta": {}, "distilbert": {"hidden_dim": 48}, "mpnet": {}}
CLOSE = {"rtol": 1e-4, "atol": 1e-5}


def model_of(kind, name, **settings):
    return kind.from_config(transformers.AutoConfig.for_model(name, **SMALL, **settings)).eval()


def batch(rows=2, length=6, side="left"):
    mask = torch.ones(rows, length, dtype=torch.int64)
    mask[1:, :2] = 0
    return {
        "input_ids": torch.randint(2, 96, (rows, length)),
        "attention_mask": mask if side == "left" else mask.flip(1),
    }


def generated(model, inputs, count=4, **settings):
    return model.generate(
        **inputs, max_new_tokens=count, do_sample=False, output_logits=True, return_dict_in_generate=True, **settings
    )


def check_generation(model, inputs, options=None, **settings):
    expected = generated(model, inputs, **settings)
    model.forward = compiled(model.forward, **(options or {}))
    found = generated(model, inputs, **settings)
    assert_same(found.logits, expected.logits, **CLOSE)
    assert found.sequences.equal(expected.sequences)


@pytest.mark.parametrize("name", DECODERS)
def test_a_decoder_generates(name):
    check_generation(model_of(transformers.AutoModelForCausalLM, name, **DECODERS[name]), batch())


@pytest.mark.parametrize("target", TARGETS[1:], ids=str)
def test_a_decoder_generates_on_another_target(target):
    model = model_of(transformers.AutoModelForCausalLM, "llama", **GROUPED)
    check_generation(model, batch(1), options_for(target), count=3)


def test_a_static_cache_is_written():
    model = model_of(transformers.AutoModelForCausalLM, "llama", **GROUPED)
    check_generation(model, batch(1), cache_implementation="static")


def test_longer_texts_compile_nothing():
    model = model_of(transformers.AutoModelForCausalLM, "llama", **GROUPED)
    model.forward = compiled(model.forward)
    for length in (5, 7):
        generated(model, batch(1, length))
    with builds() as build:
        generated(model, batch(1, 23), count=12)
    assert not build.called


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_a_half_model_is_as_near_to_f32_as_in_eager_torch(dtype):
    model, inputs = model_of(transformers.AutoModelForCausalLM, "llama", **GROUPED).to(dtype), batch(1, 12)
    with torch.no_grad():
        exact = copy.deepcopy(model).float()(**inputs).logits
        ours, theirs = (forward(**inputs).logits for forward in (compiled(model.forward), model.forward))
    assert ours.dtype is dtype and (ours - exact).norm() < 1.5 * (theirs - exact).norm()


@pytest.mark.parametrize(("name", "target"), list(zip(ENCODERS, TARGETS[::-1], strict=True)), ids=str)
def test_an_encoder(name, target):
    model, inputs = model_of(transformers.AutoModel, name, **ENCODERS[name]), batch(side="right")
    with torch.no_grad():
        assert_same(compiled(model.forward, **options_for(target))(**inputs)[0], model(**inputs)[0], **CLOSE)


def test_an_encoder_and_a_decoder():
    model = model_of(transformers.AutoModelForSeq2SeqLM, "t5", d_kv=8, d_ff=48, num_layers=2, decoder_start_token_id=0)
    inputs = {**batch(side="right"), "decoder_input_ids": torch.randint(96, (2, 3))}
    with torch.no_grad():
        assert_same(compiled(model.forward)(**inputs).logits, model(**inputs).logits, **CLOSE)


def test_a_vision_transformer():
    model, images = model_of(transformers.AutoModel, "vit", image_size=16, patch_size=4), torch.randn(2, 3, 16, 16)
    with torch.no_grad():
        assert_same(compiled(model.forward)(images)[0], model(images)[0], **CLOSE)


@pytest.mark.parametrize("name", ["llama", "gpt_neox"])
def test_training_gives_eager_gradients(name):
    model, ids = model_of(transformers.AutoModelForCausalLM, name, **DECODERS[name]).train(), batch()["input_ids"]
    losses = [forward(ids, labels=ids, use_cache=False).loss for forward in (compiled(model.forward), model.forward)]
    assert_same(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in losses), **CLOSE)


def test_smollm2_says_what_it_says_in_eager_torch():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    chat = [{"role": "user", "content": "Why is the sky blue?"}]
    inputs = transformers.AutoTokenizer.from_pretrained(name).apply_chat_template(
        chat, add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    expected = generated(model, inputs, 32).sequences
    model.forward = compiled(model.forward)
    assert generated(model, inputs, 32).sequences.equal(expected)


def test_minilm_gives_its_embeddings():
    name, texts = "sentence-transformers/all-MiniLM-L6-v2", ["A kernel.", "Tiles move between memories."]
    model = transformers.AutoModel.from_pretrained(name)
    inputs = transformers.AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        assert_same(compiled(model.forward)(**inputs)[0], model(**inputs)[0], **CLOSE)
