"""Pictures in the chat page. Except in the last test, the model's card and its answers are mocked."""

import base64
import io
import random

import pytest
import seeing_models
from PIL import ExifTags, Image
from playwright.sync_api import expect
from server.chat_page import (
    ask,
    expect_texts,
    expect_titles,
    fits_width,
    last_answer,
    listed,
    press,
    press_in_list,
    say,
)
from serving import Server, wait_until

pytest_plugins = ["server.chat_page"]

MIB = 2**20
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
# Resolves to whether the browser would go on to handle the event itself.
TRANSFER = """(target, { type, files, texts, thenSend }) => {
  const data = new DataTransfer();
  for (const { name, mimeType, base64 } of files) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    data.items.add(new File([bytes], name, { type: mimeType }));
  }
  for (const [format, text] of Object.entries(texts)) data.setData(format, text);
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  const goesOn = target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
  if (thenSend) target.form.requestSubmit();
  return goesOn;
}"""
ON_STORED_PICTURES = """(method) => new Promise((resolve) => {
  indexedDB.open("octavo").onsuccess = ({ target: { result: database } }) => {
    const request = database.transaction("pictures", "readwrite").objectStore("pictures")[method]();
    request.transaction.oncomplete = () => resolve(request.result);
    database.close();
  };
})"""


def file_of(image, name, **options):
    saved = io.BytesIO()
    kind = Image.registered_extensions()["." + name.split(".")[-1]]
    image.save(saved, kind, **options)
    return {"name": name, "mimeType": f"image/{kind.lower()}", "buffer": saved.getvalue()}


def plain(name, colour=RED, size=(120, 80), **options):
    return file_of(Image.new("RGB", size, colour), name, **options)


def noise(width, height, seed=0):
    """No format compresses it."""
    pixels = random.Random(seed).randbytes(width * height * 3)
    return file_of(Image.frombytes("RGB", (width, height), pixels), "noise.png")


PNG, JPEG, WEBP = plain("a.png"), plain("b.jpg", BLUE), plain("c.webp", "green")


def url_of(file):
    return f"data:{file['mimeType']};base64,{base64.b64encode(file['buffer']).decode()}"


def parts(*files, text=None):
    pictures = [{"type": "image_url", "image_url": {"url": url_of(file)}} for file in files]
    return pictures + ([{"type": "text", "text": text}] if text else [])


def last_sent(mock):
    return [message["content"] for message in mock.requests[-1]["messages"]]


def transfer(target, event, *files, texts=None, then_send=False):
    files = [file | {"buffer": None, "base64": url_of(file).split(",")[1]} for file in files]
    return target.evaluate(
        TRANSFER, {"type": event, "files": files, "texts": texts or {}, "thenSend": then_send}
    )


def paste(page, *files, **options):
    return transfer(page.get_by_label("Message", exact=True), "paste", *files, **options)


def pick(page, *files):
    with page.expect_file_chooser() as chooser:
        press(page, "Attach")
    chooser.value.set_files(list(files))


def ask_about(page, text, *files):
    pick(page, *files)
    expect(page.locator("#composer img")).to_have_count(len(files))
    return ask(page, text)


def expect_shown(page, *files):
    pictures = page.locator(".user .pictures img")
    expect(pictures).to_have_count(len(files))
    assert pictures.evaluate_all("(all) => all.map(({ src }) => src)") == [url_of(file) for file in files]
    pictures.evaluate_all("(all) => Promise.all(all.map((one) => one.decode()))")


def stored_pictures(page):
    return page.evaluate(ON_STORED_PICTURES, "count")


@pytest.fixture
def page(visit, quick, mock):
    mock.traits = {"small": {"sees": True}}
    page = visit(quick)
    expect(page.get_by_role("button", name="Attach")).to_be_visible()
    return page


@pytest.fixture
def converted(page, mock):
    """What the server gets for a file."""

    def convert(file):
        press(page, "New chat")
        ask_about(page, "", file)
        [[part]] = last_sent(mock)
        head, data = part["image_url"]["url"].split(",")
        content = base64.b64decode(data)
        image = Image.open(io.BytesIO(content))
        assert head == f"data:image/{image.format.lower()};base64" and len(content) <= 2 * MIB
        return image

    return convert


def has_colour(image, place, colour):
    return image.convert("RGB").getpixel(place) == pytest.approx(colour, abs=8)


def test_pasting_dropping_and_picking_add_pictures(page, mock, build_dir):
    assert not paste(page, PNG)
    assert not transfer(page.locator("main"), "dragover", JPEG)
    assert not transfer(page.locator("main"), "drop", JPEG)
    pick(page, WEBP, PNG)
    expect(page.locator("#composer img")).to_have_count(4)
    press(page, "Remove picture")
    ask(page, "What are these?")
    assert last_sent(mock) == [parts(PNG, JPEG, WEBP, text="What are these?")]
    expect_shown(page, PNG, JPEG, WEBP)
    expect(page.locator("#composer img")).to_have_count(0)

    pick(page, *[PNG] * 6)
    expect(page.locator("#composer img")).to_have_count(6)
    page.screenshot(path=build_dir / "screenshots/pictures.png")
    page.set_viewport_size({"width": 360, "height": 700})
    page.screenshot(path=build_dir / "screenshots/pictures-narrow.png")
    assert fits_width(page)


def test_a_picture_alone_from_the_clipboard(page, mock, context):
    context.grant_permissions(["clipboard-write"])
    copy = """(bytes) => navigator.clipboard.write(
      [new ClipboardItem({ "image/png": new Blob([new Uint8Array(bytes)], { type: "image/png" }) })])"""
    page.evaluate(copy, list(PNG["buffer"]))
    page.get_by_label("Message", exact=True).press("ControlOrMeta+v")
    expect(page.locator("#composer img")).to_have_count(1)
    ask(page, " ")
    assert [part["type"] for part in last_sent(mock)[0]] == ["image_url"]
    expect_titles(page, "Picture")


def test_text_is_still_pasted_and_dropped_as_text(page):
    assert paste(page, PNG, texts={"text/plain": "1\t2", "text/html": "<table></table>"})
    assert transfer(page.locator("#prompt"), "drop", texts={"text/plain": "words"})
    expect(page.locator(".thumbnail")).to_have_count(0)


def test_sending_waits_for_the_pictures(page, mock):
    paste(page, PNG, JPEG, then_send=True)
    last_answer(page)
    assert last_sent(mock) == [parts(PNG, JPEG)]


def test_editing_regenerating_and_branching_keep_pictures(page, mock, build_dir):
    ask_about(page, "One", PNG, JPEG)
    press(page, "Regenerate")
    expect_texts(page, "One", "Answer 2")
    assert last_sent(mock) == [parts(PNG, JPEG, text="One")]
    press(page, "Edit")
    page.get_by_label("Edited message").fill("Uno")
    press(page, "Save and send")
    expect_texts(page, "Uno", "Answer 3")
    assert last_sent(mock) == [parts(PNG, JPEG, text="Uno")]

    press(page, "Edit")
    press(page.locator(".editor"), "Remove picture")
    transfer(page.get_by_label("Edited message"), "paste", WEBP)
    page.screenshot(path=build_dir / "screenshots/pictures-editing.png")
    press(page, "Save and send")
    expect_texts(page, "Uno", "Answer 4")
    assert last_sent(mock) == [parts(PNG, WEBP, text="Uno")]

    page.reload()
    expect_shown(page, PNG, WEBP)
    press(page, "Previous branch")
    expect_shown(page, PNG, JPEG)
    ask(page, "More")
    assert last_sent(mock) == [parts(PNG, JPEG, text="Uno"), "Answer 3", "More"]
    assert stored_pictures(page) == 3


def test_a_large_photograph_is_made_upright_once(page, mock, converted):
    photograph = Image.new("RGB", (3000, 1500), BLUE)
    photograph.paste(RED, (0, 0, 1500, 1500))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # Its left side is the top.
    image = converted(file_of(photograph, "photograph.jpg", exif=exif))
    assert (image.format, image.size) == ("JPEG", (1024, 2048))
    assert image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    assert has_colour(image, (900, 100), RED) and has_colour(image, (100, 1900), BLUE)
    [first] = last_sent(mock)
    page.reload()
    ask(page, "More")
    assert last_sent(mock)[0] == first


def test_other_files_become_what_the_server_takes(converted):
    frames = {"save_all": True, "append_images": [Image.new("RGB", (120, 80), BLUE)]}
    drawing = (
        b'<svg xmlns="http://www.w3.org/2000/svg" width="120" height="80"><circle r="50" fill="red"/></svg>'
    )
    for file in (
        plain("a.bmp"),
        plain("moving.gif", **frames),
        plain("moving.webp", **frames),
        plain("a.gif") | {"name": "misnamed.png", "mimeType": "image/png"},
        {"name": "a.svg", "mimeType": "image/svg+xml", "buffer": drawing},
    ):
        image = converted(file)
        assert (image.format, image.size) == ("PNG", (120, 80)) and has_colour(image, (9, 9), RED), file[
            "name"
        ]
    assert converted(JPEG | {"name": "misnamed.png", "mimeType": "image/png"}).format == "JPEG"
    line = converted(file_of(Image.new("RGBA", (9000, 1)), "transparent.png"))
    assert line.size == (2048, 1) and has_colour(line, (9, 0), WHITE)
    heavy = converted(noise(1000, 1000))
    assert (heavy.format, heavy.size) == ("JPEG", (1000, 1000))


def test_a_file_that_cannot_be_read_is_named_and_holds_the_message_back(page, mock):
    whole = noise(200, 200)
    cut = whole | {"name": "cut.png", "buffer": whole["buffer"][:50_000]}
    notes = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"words"}
    paste(page, cut, PNG, notes, then_send=True)
    expect(page.get_by_role("alert")).to_contain_text("cannot read “cut.png”, “notes.txt” as a picture")
    expect(page.locator("#composer .thumbnail")).to_have_count(1)
    ask(page, "This one")
    assert last_sent(mock) == [parts(PNG, text="This one")]


def test_a_model_that_does_not_see_takes_no_picture(page, mock):
    mock.models["blind"] = "loaded"
    page.reload()
    pick(page, PNG)
    page.get_by_label("Model", exact=True).select_option("blind")
    expect(page.get_by_role("button", name="Attach")).to_be_hidden()
    for event in ("paste", "drop"):
        say(page, "Look")
        expect(page.get_by_role("alert")).to_contain_text("remove the pictures")
        assert not transfer(page.locator("#prompt"), event, JPEG)
        expect(page.get_by_role("alert")).to_have_text("blind cannot see pictures. Choose a model that can.")
    page.get_by_label("Model", exact=True).select_option("small")
    expect(page.get_by_role("alert")).to_be_hidden()
    press(page, "Send")
    last_answer(page)
    assert last_sent(mock) == [parts(PNG, text="Look")]


def test_a_request_over_the_servers_limit_is_explained(visit, scripted, context):
    context.route("**/v1/models", lambda route: route.fulfill(json={"data": [{"id": "m", "sees": True}]}))
    page = visit(scripted(["Yes."], "--max-body-mb", 1))
    pick(page, *[noise(800, 800)] * 3)
    say(page, "Look")
    expect(page.get_by_role("alert")).to_contain_text("--max-body-mb")


def test_pictures_beyond_local_storage_are_kept_until_their_conversation_goes(page):
    heavy = [noise(800, 800, seed) for seed in range(3)]
    ask_about(page, "Heavy", *heavy)
    press(page, "New chat")
    ask_about(page, "Light", PNG)
    assert stored_pictures(page) == 4
    page.reload()
    press(page, "Heavy")
    expect_shown(page, *heavy)
    press_in_list(page, "Heavy", "Delete")
    wait_until(lambda: stored_pictures(page) == 1)
    page.reload()
    press(page, "Light")
    expect_shown(page, PNG)


def test_pictures_that_another_tab_deletes_are_saved_again(page, visit, quick):
    ask_about(page, "Shared", PNG)
    other = visit(quick)
    press(other, "Shared")
    ask_about(page, "More", JPEG)
    expect_shown(other, PNG, JPEG)
    press_in_list(page, "Shared", "Delete")
    wait_until(lambda: stored_pictures(page) == 0)
    ask(other, "Still here")
    wait_until(lambda: stored_pictures(page) == 2)
    other.reload()
    expect_shown(other, PNG, JPEG)


def test_full_storage_is_reported_and_loses_no_picture(page, quick, context):
    quota = {"origin": quick.url, "quotaSize": 2 * MIB}
    tools = context.new_cdp_session(page)
    tools.send("Storage.overrideQuotaForOrigin", quota)
    old, new = noise(600, 600, seed=1), noise(600, 600, seed=2)
    ask_about(page, "Old", old)
    press(page, "New chat")
    ask_about(page, "New", new)
    expect(page.get_by_role("status")).to_contain_text("storage is full")
    expect(listed(page, "New")).to_contain_text("not saved")
    expect_shown(page, new)
    # Chromium counts a deleted picture against the quota for as long as it likes.
    tools.send("Storage.overrideQuotaForOrigin", quota | {"quotaSize": 8 * MIB})
    press_in_list(page, "Old", "Delete")
    expect(page.get_by_role("status")).to_have_count(0)
    page.reload()
    expect_shown(page, new)


def test_pictures_work_without_storage_for_them(page, mock):
    page.evaluate("() => { indexedDB.open = () => { throw new DOMException('', 'SecurityError'); }; }")
    ask_about(page, "One", PNG)
    expect(page.get_by_role("status")).to_contain_text("does not let this page save")
    ask(page, "Two")
    assert last_sent(mock)[0] == parts(PNG, text="One")


def test_a_lost_picture_is_reported_and_the_conversation_goes_on(page, mock):
    ask_about(page, "One", PNG)
    wait_until(lambda: stored_pictures(page) == 1)
    page.evaluate(ON_STORED_PICTURES, "clear")
    page.reload()
    expect(page.locator(".pictures")).to_contain_text("not in the browser's storage")
    ask(page, "Two")
    assert last_sent(mock) == ["One", "Answer 1", "Two"]


def test_a_trained_model_sees_a_pasted_picture(visit, build_dir, tmp_path):
    model = seeing_models.model_folder(seeing_models.SMOLVLM, tmp_path)
    flags = ["--picture-tokens", "64", "--temperature", "0", "-n", "20"]
    with Server(build_dir / "octavo", model, *flags) as server:
        page = visit(server)
        expect(page.get_by_role("button", name="Attach")).to_be_visible()
        paste(page, file_of(seeing_models.drawing(), "shapes.png"))
        expect(page.locator("#composer img")).to_have_count(1)
        say(page, seeing_models.QUESTION)
        text, first = last_answer(page)
        assert "red circle" in text and "blue square" in text
        say(page, "Which is on the left?")
        assert last_answer(page)[1]["reused"] >= first["computed"] > 64
