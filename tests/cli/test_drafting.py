import pytest

LINES = (
    "def area(width, height):\n    return width * height\n\n"
    "def perimeter(width, height):\n    return 2 * (width + height)"
)


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_real_drafters_save_passes_and_change_no_bit(octavo, default_model, small_model, temperature):
    run = ["run", "-m", default_model, f"Repeat this code exactly:\n{LINES}", "-n", 40, "--json"]
    run += ["--seed", 0]
    plain = octavo(*run, "--temperature", temperature, "--draft", "none").json
    assert plain["draft"] == {"proposed": 0, "accepted": 0, "target_passes": len(plain["token_ids"])}
    for drafter in ["recycle", "ngram", small_model]:
        for shape in [["--draft-tokens", 6], []]:
            result = octavo(*run, "--temperature", temperature, "--draft", drafter, *shape).json
            assert (result["token_ids"], result["logprobs"]) == (plain["token_ids"], plain["logprobs"])
            counts = result["draft"]
            assert counts["accepted"] + counts["target_passes"] == len(plain["token_ids"])
            assert not shape or 10 < counts["accepted"] <= counts["proposed"]


def test_a_drafter_shares_the_budget_and_shows_in_info(octavo, tiny):
    info = octavo(
        "info", "-m", tiny, "--draft", tiny, "--draft-depth", 3, "--cache-memory", "1M", "--json"
    ).json
    assert info["draft"] == {"drafter": str(tiny), "tokens": "tuned", "depth": 3}
    assert info["cache"]["memory_bytes"] == pytest.approx(1 << 19, rel=0.01)


def test_recycling_is_the_default(octavo, tiny):
    assert octavo("info", "-m", tiny, "--json").json["draft"]["drafter"] == "recycle"


def test_drafters_that_cannot_serve_are_refused(octavo, tiny, small_model):
    run = ["run", "hi", "-m", small_model, "--draft"]
    assert "the drafter has 261 tokens and the model 49152" in octavo(*run, tiny, status=1).err
    assert "none, recycle, ngram" in octavo(*run, "ngarm", status=2).err
    assert "without a drafter" in octavo(*run, "none", "--draft-tokens", 4, status=2).err
