"""Pictures on the command line, and in each of the server's APIs."""

import base64

import pytest
from seeing_models import QUESTION, SMOLVLM, drawing, encoded
from serving import CHAT, Server

FILE = encoded(drawing(), "JPEG")
DATA = base64.b64encode(FILE).decode()
URL = f"data:image/jpeg;base64,{DATA}"


def user(*urls):
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": "user", "content": [*parts, {"type": "text", "text": QUESTION}]}


@pytest.fixture(scope="module")
def seer(build_dir, folder_of):
    flags = ["--picture-tokens", 64, "--temp", 0, "-n", 12, "-t", 1]
    with Server(build_dir / "octavo", folder_of(SMOLVLM), *flags) as server:
        yield server


def test_every_api_and_the_command_give_one_answer(seer, octavo, folder_of, tmp_path):
    first = seer.chat([user(URL)])
    text, length = first.choices[0].message.content, first.usage.prompt_tokens
    assert any(word in text.lower() for word in ["red", "blue", "circle", "square"])

    parts = [
        {"type": "input_image", "image_url": URL, "detail": "auto"},
        {"type": "input_text", "text": QUESTION},
    ]
    response = seer.openai.responses.create(model="any", input=[{"role": "user", "content": parts}])
    assert (response.output_text, response.usage.input_tokens_details.cached_tokens) == (text, length)
    source = {"type": "base64", "media_type": "image/jpeg", "data": DATA}
    messages = [
        {"role": "user", "content": [{"type": "image", "source": source}, {"type": "text", "text": QUESTION}]}
    ]
    assert (
        seer.anthropic.messages.create(model="any", messages=messages, max_tokens=12).content[0].text == text
    )
    assert seer.anthropic.messages.count_tokens(model="any", messages=messages).input_tokens == length
    assert (
        seer.ollama.chat("any", [{"role": "user", "content": QUESTION, "images": [FILE]}]).message.content
        == text
    )
    assert seer.ollama.generate("any", QUESTION, images=[FILE]).response == text
    later = seer.openai.responses.create(model="any", input="Which is red?", previous_response_id=response.id)
    assert later.usage.input_tokens_details.cached_tokens >= length

    (tmp_path / "shapes.JPG").write_bytes(FILE)
    command = [
        "run",
        "-m",
        folder_of(SMOLVLM),
        "--picture-tokens",
        64,
        "--temp",
        0,
        "-n",
        12,
        "--json",
        QUESTION,
    ]
    assert octavo(*command, "--image", tmp_path / "shapes.JPG").json["text"].strip() == text.strip()
    assert "absent.png" in octavo(*command, "--image", tmp_path / "absent.png", status=1).err


def test_the_server_says_that_the_model_sees(seer):
    assert (
        seer.request("/v1/models").json["data"][0]["sees"]
        and seer.request("/props").json["modalities"]["vision"]
    )
    assert "vision" in seer.ollama.show("any").capabilities
    assert seer.ollama.generate("any", images=[FILE], keep_alive=0).eval_count > 0


def test_a_picture_that_cannot_be_had_is_refused_but_does_not_end_a_chat(seer, tmp_path):
    (tmp_path / "private.jpg").write_bytes(FILE)
    for url, cause in [
        (f"{seer.url}/health", "fetches no URL"),
        (f"file://{tmp_path}/private.jpg", "reads no file"),
        ("data:image/png;base64,AAAA", "unknown format"),
        ("data:image/jpeg;base64," + base64.b64encode(FILE[:-900]).decode(), "cut short"),
    ]:
        assert cause in seer.post(CHAT, 400, messages=[user(url)])["error"]["message"]
    history = [user(f"{seer.url}/health"), {"role": "assistant", "content": "Yes."}, user()]
    assert (
        seer.request(CHAT, {"messages": history, "max_tokens": 1}).getheader("Octavo-Changed")
        == "picture_left_out"
    )
    assert seer.metrics().get("requests_total:/health:200", 0) == 0
    history[0]["content"][0] = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    assert "recording is left out here, because the model cannot read it" in seer.rendered(messages=history)
