"""Whatever would change an answer is applied or refused."""

import json

import numpy as np
import octavo as package
import pytest
import tiny_models
from safetensors.numpy import load_file, save_file
from serving import write_scripted

SMALL = {"threads": 1, "cache_memory": "8M", "draft": "none", "pooling": "last"}
TOKENS = list(range(5, 45))


def change(folder, name, how):
    weights = load_file(folder / "model.safetensors")
    weights[f"{name}.weight"] = how(weights[f"{name}.weight"]).astype(np.float32)
    save_file(weights, folder / "model.safetensors")


def sequence_of(engine, tokens=()):
    sequence = engine.sequence()
    if tokens:
        sequence.append(tokens)
    return sequence


def routes(engine):
    return [
        lambda: engine.generate(TOKENS, max_tokens=1),
        lambda: engine.score(TOKENS),
        lambda: engine.embed([TOKENS]),
        lambda: sequence_of(engine, TOKENS).logits(),
    ]


@pytest.mark.parametrize("options", [{}, {"kv": "q8"}, {"kv": "f16"}, {"kv": "f32"}])
@pytest.mark.parametrize("tensor", ["0.self_attn.k_proj", "1.self_attn.v_proj", "1.mlp.down_proj"])
def test_a_nan_is_an_error_on_every_route(tiny, options, tensor):
    change(tiny, f"model.layers.{tensor}", lambda values: np.where(np.eye(*values.shape), np.nan, values))
    for route in routes(package.Engine(tiny, **SMALL, **options)):
        with pytest.raises(package.Error, match="not finite"):
            route()


@pytest.mark.parametrize("tensor", ["0.self_attn.k_proj", "1.self_attn.v_proj", "1.mlp.down_proj"])
def test_a_nan_is_an_error_on_openvino(octavo, tiny, tensor):
    change(tiny, f"model.layers.{tensor}", lambda values: np.where(np.eye(*values.shape), np.nan, values))
    flags = ["-m", tiny, "--backend", "openvino", "--cache-dir", "none"]
    assert "not finite" in octavo("run", "Hello", "-n", 1, *flags, status=1).err


@pytest.mark.parametrize("part", ["k", "v"])
def test_a_number_too_large_for_the_kv_cache_is_an_error_with_a_remedy_that_works(tiny, part):
    change(tiny, f"model.layers.0.self_attn.{part}_proj", lambda values: values * 1e5)
    for route in routes(package.Engine(tiny, kv="f16", **SMALL)):
        with pytest.raises(package.Error, match="kv f32"):
            route()
    for kv in ("f32", "auto"):
        assert np.isfinite(package.Engine(tiny, kv=kv, **SMALL).score(TOKENS)).all()


def test_a_bad_number_harms_no_other_prompt(tiny):
    expected = package.Engine(tiny, **SMALL).score(TOKENS)
    change(
        tiny,
        "model.embed_tokens",
        lambda values: np.where(np.arange(len(values))[:, None] == 200, np.nan, values),
    )
    engine = package.Engine(tiny, **SMALL)
    with pytest.raises(package.Error, match="not finite"):
        engine.score([*TOKENS[:20], 200, *TOKENS])
    assert np.array_equal(engine.score(TOKENS), expected)


def test_a_merged_lora_never_uses_the_kv_of_its_base(tiny, tmp_path):
    sequence = sequence_of(package.Engine(tiny, **SMALL), TOKENS)
    sequence.save(tmp_path / "plain")
    sequence.reorder([3], [30])
    sequence.save(tmp_path / "reordered")
    sequence_of(package.Engine(tiny, weights="q4", **SMALL)).load(tmp_path / "reordered")

    change(tiny, "model.layers.0.self_attn.v_proj", lambda values: values + 0.01)
    merged = sequence_of(package.Engine(tiny, **SMALL))
    with pytest.raises(package.Error, match="other weights"):
        merged.load(tmp_path / "reordered")
    merged.load(tmp_path / "plain")
    assert np.array_equal(merged.logits(), sequence_of(package.Engine(tiny, **SMALL), TOKENS).logits())


def test_an_adapter_in_the_folder_is_refused(octavo, tiny):
    (tiny / "adapter_config.json").write_text("{}")
    assert "give that as lora" in octavo("run", "-m", tiny, "hi", status=1).err


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ({"stop_strings": ["\nUser:"]}, "It is 4."),
        ({"stop_strings": " And"}, "It is 4.\nUser:"),
        ({"max_new_tokens": 1}, "It is 4."),
    ],
)
def test_the_models_own_stops_apply(octavo, tmp_path, settings, text):
    model = write_scripted(tmp_path / "model", ["It is 4.", "\nUser:", " And 5?"])
    (model / "generation_config.json").write_text(json.dumps(settings))
    assert octavo("run", "-m", model, "hi", "--json").json["text"] == text


def test_do_sample_alone_means_a_temperature_of_1(octavo, tiny):
    command = ["run", "-m", tiny, "hi", "-n", 30, "--ignore-eos"]
    (tiny / "generation_config.json").write_text('{"do_sample": true}')
    assert (
        octavo(*command).out
        == octavo(*command, "--temperature", 1).out
        != octavo(*command, "--temperature", 0.7).out
    )


def test_longrope_has_its_short_factors_unless_a_longer_context_is_asked_for(tmp_path):
    model = tiny_models.write_folder("phi3-longrope", tmp_path / "model")
    default, short, long = (
        package.Engine(model, context=size, **SMALL).score(TOKENS[:20]) for size in (None, 32, 33)
    )
    assert np.array_equal(default, short) and not np.allclose(default, long)
