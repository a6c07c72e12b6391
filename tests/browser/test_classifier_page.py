import io
import select
import socket
import socketserver
import threading
from dataclasses import replace

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.pointer_input import PointerInput

import train_cnn
from mnist_cnn.explore import create_app
from tests.browser.conftest import BackgroundServer
from tests.degradation import compose_page
from tests.support import read_grayscale_png, save_image, save_npz

# A stroke is a list of (x, y) offsets from the pad's center, in pixels.
ZERO_STROKE = [(50 + 50 * np.sin(angle), -90 * np.cos(angle)) for angle in np.linspace(0, 6.4, 16)]
TEN_STROKES = [[(-70, -90), (-75, 90)], ZERO_STROKE]
SEVEN_STROKES = [[(-50, -90), (55, -90), (10, 10), (-20, 100)]]
TWO_STROKE = [(-170, -50), (-145, -85), (-95, -85), (-75, -45), (-110, 20), (-175, 85), (-65, 85)]
FIVE_STROKE = [(170, -85), (85, -85), (75, -10), (140, -15), (172, 30), (145, 82), (70, 78)]


@pytest.fixture(scope="module")
def app(classifier):
    return create_app(classifier)


def draw_strokes(page, strokes, pointer_type="mouse"):
    pad = page.find("#pad")
    actions = ActionChains(page, duration=0, devices=[PointerInput(pointer_type, pointer_type)])
    for stroke in strokes:
        for index, (x, y) in enumerate(stroke):
            actions.move_to_element_with_offset(pad, int(x), int(y))
            if index == 0:
                actions.click_and_hold()
        actions.release()
    actions.perform()


def send_touch_gesture(page, points):
    """Touches the first of `points`, in viewport pixels, moves through the others, and releases."""
    moves = [("touchMove", [point]) for point in points[1:]]
    for event_type, positions in [("touchStart", points[:1]), *moves, ("touchEnd", [])]:
        event = {"type": event_type, "touchPoints": [{"x": x, "y": y} for x, y in positions]}
        page.execute_cdp_cmd("Input.dispatchTouchEvent", event)


def upload_foreground(page, directory, foreground):
    """Uploads `foreground`, from 0 to 1, as black on white."""
    path = save_image(directory / "a.png", np.uint8(255 - 255 * foreground))
    page.find("#file").send_keys(str(path))


def wait_for_text(page, text):
    page.wait_until(lambda: page.get_texts("#text") == [text])
    page.wait_until_current()
    return page.get_texts("#text") == [text]


def test_page_opens_on_example_with_every_layer(page):
    assert page.get_texts("#layers figcaption") == [
        "reshape 28×28×1",
        "conv1 28×28×32",
        "pool1 14×14×32",
        "conv2 14×14×64",
        "pool2 7×7×64",
        "fc1 1024",
        "dropout1 1024",
        "fc2 10",
    ]
    assert len(page.get_texts("#boxes div")) == 3
    assert len(page.get_texts("progress")) == 10
    assert page.is_within_width(400)


@pytest.mark.parametrize("pointer_type", ["mouse", "touch"])
def test_pad_strokes_are_read_undone_and_cleared(page, pointer_type):
    draw_strokes(page, TEN_STROKES, pointer_type)
    assert wait_for_text(page, "10")
    page.find("#text span").click()
    assert page.wait_until(lambda: page.find("#prediction").text.startswith("“1”, "))
    page.find("#undo").click()
    assert wait_for_text(page, "1")
    page.find("#clear").click()
    assert wait_for_text(page, "")
    draw_strokes(page, SEVEN_STROKES, pointer_type)
    assert wait_for_text(page, "7")


@pytest.mark.parametrize("pointer_type", ["mouse", "touch"])
def test_pad_click_draws_decimal_point(page, pointer_type):
    draw_strokes(page, [TWO_STROKE, [(0, 82)], FIVE_STROKE], pointer_type)
    assert wait_for_text(page, "2.5")


def test_pad_click_in_box_selects_its_character(page):
    draw_strokes(page, TEN_STROKES[::-1])
    assert wait_for_text(page, "10")
    drawing = page.execute_script("return pad.toDataURL()")
    draw_strokes(page, [[(-72, 0)]])
    page.wait_until_current()
    assert page.get_texts('#text [aria-pressed="true"]') == ["1"]
    assert page.execute_script("return pad.toDataURL()") == drawing


@pytest.mark.parametrize("last_key", [" ", Keys.TAB], ids=["space", "tab"])
def test_pad_keyboard_stroke_ends_and_is_read(page, last_key):
    diagonal = (Keys.DOWN * 2 + Keys.LEFT) * 5
    page.find("#pad").send_keys(" " + Keys.RIGHT * 7 + diagonal + last_key)
    assert wait_for_text(page, "7")
    drawing = page.execute_script("return pad.toDataURL()")
    page.find("#pad").send_keys(Keys.RIGHT * 3)
    assert page.execute_script("return pad.toDataURL()") == drawing


def test_pad_ignores_auto_repeat_of_space(page):
    page.find("#pad").send_keys(" ")
    page.execute_script("pad.onkeydown(new KeyboardEvent('keydown', { key: ' ', repeat: true }))")
    page.find("#pad").send_keys(Keys.DOWN * 11 + " ")
    assert wait_for_text(page, "1")


def test_pad_fast_stroke_does_not_consume_next_tap(page):
    page.set_viewport(400)
    send_touch_gesture(page, [(200, y) for y in range(230, 100, -25)])
    button = page.find("#clear").rect
    send_touch_gesture(page, [(button["x"] + 9, button["y"] + 9)])
    assert page.wait_until(lambda: page.find("#result-note").text == "Nothing to read yet.")


@pytest.mark.parametrize("method", ["choose", "drop", "paste"])
def test_upload_is_read(page, tmp_path, mnist, method):
    row = 255 - np.hstack(mnist.test.images[:4]).repeat(4, 0).repeat(4, 1)
    path = save_image(tmp_path / "row.tif", row)  # Chromium cannot decode TIFF
    if method == "choose":
        page.find("#file").send_keys(str(path))
    else:
        script = """const files = new DataTransfer();
            files.items.add(new File([Uint8Array.from(arguments[0])], "row.tif"));
            dispatchEvent(arguments[1] === "drop" ? new DragEvent("drop", { dataTransfer: files })
                : new ClipboardEvent("paste", { clipboardData: files }));"""
        page.execute_script(script, list(path.read_bytes()), method)
    assert wait_for_text(page, "7210")


@pytest.mark.parametrize(("size", "cause"), [(9, "as an image"), (31_000_000, "over the limit")])
def test_upload_of_invalid_file_shows_error(page, tmp_path, size, cause):
    (tmp_path / "a.png").write_bytes(bytes(size))
    page.find("#file").send_keys(str(tmp_path / "a.png"))
    assert page.wait_until(lambda: cause in page.find("#error").text)
    assert page.find("#status").text == ""


def test_upload_of_directory_shows_error(page, tmp_path):
    data = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
    for event_type in ("dragEnter", "dragOver", "drop"):
        event = {"type": event_type, "x": 99, "y": 99, "data": data}
        page.execute_cdp_cmd("Input.dispatchDragEvent", event)
    assert page.wait_until(lambda: "a directory" in page.find("#error").text)


def test_upload_of_blank_image_reports_no_text(page, tmp_path):
    upload_foreground(page, tmp_path, np.zeros((90, 90)))
    assert page.wait_until(lambda: "No text" in page.find("#result-note").text)


def test_upload_progress_is_neutral_status(page, tmp_path):
    page.suspend_responses()
    upload_foreground(page, tmp_path, np.zeros((90, 90)))
    assert page.wait_until(lambda: page.get_texts("[role=status]") == ["Reading a.png…"])
    assert page.get_texts("[role=alert]") == [""]


def test_photo_click_selects_and_swipe_scrolls(page, tmp_path, mnist):
    page.set_viewport(400)
    upload_foreground(page, tmp_path, compose_page([mnist.test.images[:2]])[0])
    assert wait_for_text(page, "72")
    ActionChains(page).move_to_element(page.find("#boxes div:nth-child(2)")).click().perform()
    assert page.wait_until(lambda: page.find("#prediction").text.startswith("“2”, "))
    send_touch_gesture(page, [(100, y) for y in range(190, 40, -15)])
    assert page.wait_until(lambda: page.execute_script("return scrollY") > 50)
    assert wait_for_text(page, "72")


def test_photo_space_key_scrolls(page, tmp_path, mnist):
    page.set_viewport(400)
    upload_foreground(page, tmp_path, compose_page([mnist.test.images[:2]])[0])
    assert wait_for_text(page, "72")
    page.find("#pad").send_keys(" ")
    assert page.wait_until(lambda: page.execute_script("return scrollY") > 50)
    assert page.get_property("#pad", "className") == "photo"


def test_text_shows_and_copies_every_line(page, tmp_path, mnist):
    seven, two, one = mnist.test.images[:3]
    upload_foreground(page, tmp_path, compose_page([[seven, two, None, one]] * 12)[0])
    expected = "\n".join(["72 1"] * 12)
    assert wait_for_text(page, expected)
    assert page.is_in_viewport("#text span")
    script = "getSelection().selectAllChildren(arguments[0]); return getSelection().toString()"
    assert page.execute_script(script, page.find("#text")) == expected
    page.execute_script("navigator.clipboard.writeText = async (text) => (window.copied = text)")
    page.find("#copy").click()
    assert page.execute_script("return copied") == expected


def test_result_explains_low_confidence_and_marks_rejected_regions(page, tmp_path, mnist):
    foreground = np.pad(compose_page([mnist.test.images[:2]])[0], 40)
    foreground[185:189, 90:170] = 1
    upload_foreground(page, tmp_path, foreground)
    assert page.wait_until(lambda: "1 region" in page.find("#result-note").text)
    assert len(page.get_texts("#boxes .rejected")) == 1
    page.find("#text .low-confidence").click()
    assert page.wait_until(lambda: "It is low because" in page.find("#prediction").text)


@pytest.mark.parametrize(("confidence", "is_explained"), [(0.54, True), (0.8, False), (0.99, True)])
def test_result_explains_confidence_that_differs_from_probability(
    page, classifier, monkeypatch, confidence, is_explained
):
    recognize_pages = classifier.recognize_pages

    def recognize_with_fixed_confidence(pages):
        (result,) = recognize_pages(pages)
        result[:] = [replace(character, label="2", confidence=confidence) for character in result]
        return [result]

    probabilities = np.roll([0.8, 0.2] + [0] * 8, 2)
    monkeypatch.setattr(classifier, "recognize_pages", recognize_with_fixed_confidence)
    monkeypatch.setattr(classifier, "predict", lambda x: np.tile(probabilities, (len(x), 1)))
    draw_strokes(page, [TWO_STROKE])
    page.wait_until_current()
    prediction = page.find("#prediction").text
    assert f"confidence {confidence:.1%}" in prediction
    assert ("other segmentations" in prediction) == is_explained


def test_result_ignores_outdated_response(page):
    page.execute_script("""const realFetch = fetch;
        window.fetch = async (...request) => {
            window.fetch = realFetch;
            await new Promise((resolve) => (window.releaseRequest = resolve));
            return realFetch(...request);
        };""")
    draw_strokes(page, TEN_STROKES)
    page.execute_script("""window.renderedTexts = [];
        const text = document.getElementById("text");
        const observer = new MutationObserver(() => renderedTexts.push(text.textContent));
        observer.observe(text, { childList: true });
        releaseRequest();""")
    assert wait_for_text(page, "10")
    assert page.execute_script("return renderedTexts") == ["10"]


def test_result_fades_while_server_hangs(page):
    page.set_viewport(400)
    page.suspend_responses()
    assert not page.is_disabled("#copy")
    page.find("#clear").click()
    assert page.is_disabled("#copy")
    assert page.wait_until(lambda: "Waiting" in page.find("#status").text)
    assert page.is_in_viewport("#status")
    assert page.wait_until(lambda: all(map(page.is_faded, ["#result", "#character", "#layers"])))


def test_stale_result_is_unusable_until_server_returns(page, server):
    page.execute_script("""window.copiedTexts = [];
        navigator.clipboard.writeText = async (text) => copiedTexts.push(text);""")
    server.stop()
    draw_strokes(page, SEVEN_STROKES)
    page.wait_until(lambda: "does not respond" in page.find("#error").text)
    page.find("#copy").click()
    page.find("#layers button").click()
    assert not page.get_property("dialog", "open")

    server.start()
    assert wait_for_text(page, "7")
    assert page.find("#error").text == ""
    page.find("#copy").click()
    assert page.execute_script("return copiedTexts") == ["7"]


def test_layer_click_opens_feature_map_with_filter(page):
    mosaic = page.find("#layers figure:nth-child(2) img")
    page.execute_script("arguments[0].scrollIntoView()", mosaic)
    corner = mosaic.size["width"] // 2 - 4, mosaic.size["height"] // 2 - 4
    ActionChains(page).move_to_element_with_offset(mosaic, *corner).click().perform()
    assert page.find("dialog h2").text == "conv1, feature map 32 of 32"
    assert page.wait_until(lambda: page.get_property("dialog img", "naturalWidth") == 5)


def test_output_layer_dialog_labels_each_logit(page):
    draw_strokes(page, SEVEN_STROKES)  # the dialog must not keep the example's logits
    assert wait_for_text(page, "7")
    page.find("#layers figure:last-child button").click()
    assert page.get_texts("dialog figcaption b") == list("0123456789")
    logits = [float(caption[1:]) for caption in page.get_texts("dialog figcaption")]
    assert np.argmax(logits) == 7
    assert page.get_texts("dialog .marked b") == ["7"]
    assert page.is_in_viewport("dialog figure")


def test_layer_dialog_background_differs_from_white_activations(page):
    page.find("#layers figure:nth-child(6) button").click()
    screenshot = read_grayscale_png(io.BytesIO(page.find("dialog").screenshot_as_png))
    background_level = screenshot[len(screenshot) // 2, 8]
    assert 20 < background_level < 235


def test_undo_closes_layer_dialog(page):
    draw_strokes(page, SEVEN_STROKES)
    page.wait_until_current()
    page.find("#layers button").click()
    assert page.get_property("dialog", "open")
    page.suspend_responses()
    ActionChains(page).key_down(Keys.CONTROL).send_keys("z").key_up(Keys.CONTROL).perform()
    assert page.wait_until(lambda: not page.get_property("dialog", "open"))


def test_page_shows_class_names_as_text_and_detects_another_run(
    browser, app, tmp_path, mnist, tiny_models
):
    names = [f"<b>{'long ' * 9}{number} {'name ' * 9}</b>" for number in range(500)]
    data = save_npz(tmp_path / "a.npz", images=mnist.train.images[:1000], labels=names * 2)
    classifier = train_cnn.train(data=data, steps=1, pictures="plain", out=tmp_path / "run")
    with BackgroundServer(create_app(classifier)) as server:
        browser.open_page(server.url)
    assert sorted(browser.get_texts("#probabilities > b")) == sorted(names)
    assert browser.is_within_width(400)
    assert browser.is_within_width(1280)
    assert browser.is_in_viewport("#text, #prediction")
    browser.find("#layers figure:last-child button").click()
    assert sorted(browser.get_texts("dialog figcaption b")) == sorted(names)
    browser.find("dialog button:last-child").click()
    with BackgroundServer(app, server.port):
        browser.find("#clear").click()
        assert browser.wait_until(lambda: "another run" in browser.find("#error").text)
        assert browser.wait_until(lambda: browser.is_faded("#result"))
        browser.get("about:blank")


def test_page_loads_through_forwarded_port(browser, server):
    class ForwardingHandler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", server.port)) as upstream:
                peers = {upstream: self.request, self.request: upstream}
                while True:
                    (readable, *_), _, _ = select.select(list(peers), [], [])
                    data = readable.recv(1 << 16)
                    if not data:
                        return
                    peers[readable].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ForwardingHandler) as tunnel:
        tunnel.daemon_threads = True
        tunnel.block_on_close = False
        threading.Thread(target=tunnel.serve_forever, daemon=True).start()
        browser.open_page(f"http://localhost:{tunnel.server_address[1]}/")
        tunnel.shutdown()
    assert len(browser.get_texts("#boxes div")) == 3
