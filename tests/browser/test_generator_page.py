import re

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select

import dcgan
import train_dcgan
from dcgan.explore import create_app
from dcgan.inference import Generator
from tests.browser.conftest import BackgroundServer
from tests.harness.compat.legacy_runs import rebuild_run
from tests.support import read_grayscale_png, save_image, save_npz


@pytest.fixture(scope="module")
def app(generator):
    return create_app(generator)


@pytest.fixture
def serve_new_run(tiny_models, mnist, tmp_path):
    """A function that trains a tiny GAN for two steps, and returns a server for its page."""

    def train_and_serve(class_names=range(10), **options):
        labels = np.resize(list(class_names), 240)
        data = save_npz(tmp_path / "data.npz", images=mnist.train.images[:240], labels=labels)
        generator = train_dcgan.train(data=data, steps=2, out=tmp_path / "run", **options)
        return BackgroundServer(create_app(generator))

    return train_and_serve


def wait_for_new_image(page, selector, action):
    previous_url = page.get_property(selector, "src")
    action()
    page.wait_until_current()
    return page.wait_until(lambda: page.get_property(selector, "src") != previous_url)


def press_element(page, selector):
    ActionChains(page, duration=0).move_to_element(page.find(selector)).click().perform()


def get_interpolation_classes(page):
    return page.find("#source-class").text, page.get_property("#target-class", "value")


def are_images_loaded(page):
    script = "return [...document.images].every((image) => image.naturalWidth > 0)"
    return page.wait_until(lambda: page.execute_script(script))


def test_grid_has_labels_and_resamples(page):
    assert page.get_texts("#grid b") == list("0123456789")
    assert page.get_texts("#layers figcaption")[1] == "g_fully_connected2 7×7×128"
    assert wait_for_new_image(page, "#grid img", page.find("#resample").click)
    assert page.is_within_width(400)


def test_sample_follows_selection_drag_and_blend(page):
    first_cell = page.find("#grid button")
    assert wait_for_new_image(page, "#sample", lambda: first_cell.send_keys(Keys.DOWN * 3))
    assert page.find("#source-class").text == "3"
    drag = ActionChains(page).drag_and_drop_by_offset(page.find("#sample"), 60, 30)
    assert wait_for_new_image(page, "#layers img", drag.perform)
    assert wait_for_new_image(page, "#sample", lambda: page.find("#blend").send_keys(Keys.END))


def test_sample_stays_opaque_during_steady_drag(page):
    # Each response is a cached one, and the pointer moves again before it arrives. The drag lasts
    # longer than the fade's delay, whatever the machine's load.
    ActionChains(page).click_and_hold(page.find("#sample")).perform()
    script = """const done = arguments[0];
        const cached = await fetch("sample");
        const json = await cached.json();
        const sample = document.getElementById("sample");
        const { left, top } = sample.getBoundingClientRect();
        const opacities = [];
        let moveCount = 0;
        const movePointer = () => sample.dispatchEvent(new PointerEvent(
            "pointermove", { pointerId: 1, clientX: left + 4 * moveCount++, clientY: top }));
        window.fetch = async () => {
            await new Promise((resolve) => setTimeout(resolve, 50));
            for (const id of ["sample", "layers", "discriminator"]) {
                opacities.push(getComputedStyle(document.getElementById(id)).opacity);
            }
            if (moveCount < 30) movePointer();
            else done(opacities);
            return { ok: true, headers: cached.headers, json: () => json };
        };
        movePointer();"""
    opacities = page.execute_async_script(f"(async () => {{ {script} }})()")
    ActionChains(page).release().perform()
    assert opacities == ["1"] * 90


def test_stale_grid_is_unusable_until_server_returns(page, server):
    old_grid = page.get_property("#grid img", "src")
    server.stop()
    page.find("#resample").click()
    page.wait_until(lambda: "does not respond" in page.find("#error").text)
    page.execute_script("""window.downloadCount = 0;
        for (const link of document.links) link.onclick = () => (downloadCount++, false);""")
    for selector in ("#save-grid", "#save-sample", "#grid button:nth-child(5)"):
        press_element(page, selector)
    assert page.execute_script("return downloadCount") == 0
    assert page.current_url.endswith("?seed=1")
    assert page.wait_until(lambda: page.is_faded("#grid") and page.is_faded("#save-grid"))

    server.start()
    page.wait_until_current()
    assert page.get_property("#grid img", "src") != old_grid
    assert page.find("#error").text == ""
    press_element(page, "#save-grid")
    assert page.execute_script("return downloadCount") == 1


@pytest.mark.parametrize("width", [1280, 400])
def test_saved_grid_has_labels_and_stays_in_viewport(page, width):
    page.set_viewport(width)
    slider = page.find("#step")
    assert wait_for_new_image(page, "#saved-grid img", lambda: slider.send_keys(Keys.RIGHT))
    assert page.find("#step-number").text == "50"
    assert page.get_texts("#saved-grid b") == list("0123456789")
    assert page.is_in_viewport("#step, #saved-grid")
    page.suspend_responses()
    slider.send_keys(Keys.RIGHT)
    assert page.wait_until(lambda: page.is_faded("#saved-grid"))


@pytest.mark.parametrize(
    ("corrupt_file", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:2000]), "truncated"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: save_image(path, np.zeros((56, 280), np.uint8)), "has shape (56, 280, 3)"),
    ],
)
def test_corrupt_saved_grid_shows_error_until_another_step_loads(
    page, generator, corrupt_file, cause
):
    path = generator.run.path / "samples" / "step_000050.png"
    content = path.read_bytes()
    try:
        corrupt_file(path)
        page.find("#step").send_keys(Keys.RIGHT)
        assert page.wait_until(lambda: cause in page.find("#error").text)
    finally:
        path.write_bytes(content)
    assert path.name in page.find("#error").text
    page.back()
    page.wait_until_current()
    assert page.find("#error").text == ""


@pytest.mark.parametrize(
    ("kind", "file_name"),
    [
        ("grid", "dcgan-1_grid_seed=2.png"),
        ("sample", "dcgan-1_sample_label=3_seed=2_cell=34_dx=-0.5_towards=8_blend=0.2.png"),
    ],
)
def test_download_has_settings_in_file_name(page, server, tmp_path, kind, file_name):
    page.open_page(f"{server.url}?seed=2&cell=34&dx=-0.5&towards=8&blend=0.2")
    behavior = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
    page.find(f"#save-{kind}").click()
    assert page.wait_until((tmp_path / file_name).exists)
    assert read_grayscale_png(tmp_path / file_name).shape == (280, 280)


@pytest.mark.parametrize("selector", ["#save-sample", "#save-grid"])
def test_download_link_looks_disabled_during_request(page, selector):
    assert not page.is_disabled(selector)
    page.suspend_responses()
    page.find("#resample").click()
    assert page.is_disabled(selector)


def test_back_closes_layer_dialog(page):
    wait_for_new_image(page, "#sample", page.find("#resample").click)
    page.find("#layers button").click()
    assert page.get_property("dialog", "open")
    page.back()
    assert page.wait_until(lambda: not page.get_property("dialog", "open"))


def test_url_restores_sample_on_reload_and_back(page):
    def wait_for_sample(data_url):
        return page.wait_until(lambda: page.get_property("#sample", "src") == data_url)

    wait_for_new_image(page, "#sample", page.find("#resample").click)
    first_sample = page.get_property("#sample", "src")
    wait_for_new_image(page, "#sample", lambda: page.find("#dx").send_keys(Keys.END))
    second_sample = page.get_property("#sample", "src")
    assert page.current_url.endswith("?seed=1&dx=3")
    page.refresh()
    assert wait_for_sample(second_sample)
    page.back()
    assert wait_for_sample(first_sample)


@pytest.mark.parametrize(
    "query",
    [
        "page=1&step=7&cell=100&towards=10&seed=4294967296&dx=10&dy=-Infinity&blend=2",
        "page=-1&step=-50&cell=1.5&towards=0.5&seed=-1&dx=x&dy=&blend=NaN",
    ],
)
def test_url_invalid_values_fall_back_to_defaults(page, server, query):
    default_sample = page.get_property("#sample", "src")
    page.open_page(f"{server.url}?{query}")
    assert page.get_property("#sample", "src") == default_sample
    assert are_images_loaded(page)
    assert page.execute_script("return location.search") == ""


def test_url_values_are_validated_against_one_class_run(browser, serve_new_run):
    with serve_new_run(["only"]) as server:
        browser.open_page(f"{server.url}?seed=5&cell=34&towards=8")
        assert are_images_loaded(browser)
        assert browser.current_url.endswith("?seed=5")


def test_history_has_one_entry_per_keyboard_gesture(page):
    page.find("#grid button").send_keys(Keys.DOWN * 3 + Keys.RIGHT * 2)
    page.find("#dx").send_keys(Keys.RIGHT * 4)
    assert page.current_url.endswith("?cell=32&dx=0.2")
    page.back()
    assert page.current_url.endswith("?cell=32")
    page.back()
    assert page.current_url.endswith("/")


def test_scores_mark_own_label_and_explain_mismatched_ones(page, server):
    page.open_page(f"{server.url}?cell=34")
    assert page.get_texts("#scores b") == list("0123456789")
    assert page.get_texts("#scores .marked") == ["3"]
    (own_score,) = page.get_texts("#scores .marked + progress + span")
    assert f"own label, 3, the sample scores {own_score}" in page.find("#score-summary").text
    assert "A mismatched label can score higher" in page.find("#discriminator").text


def test_target_class_survives_row_changes(page):
    Select(page.find("#target-class")).select_by_value("2")
    page.find("#grid button").send_keys(Keys.DOWN * 4)
    assert get_interpolation_classes(page) == ("4", "2")


def test_target_class_differs_from_source_class(page, server):
    page.open_page(f"{server.url}?cell=70&towards=8")
    page.find('#grid [aria-pressed="true"]').send_keys(Keys.DOWN)
    assert get_interpolation_classes(page) == ("8", "9")
    assert page.get_texts("#target-class :disabled") == ["8"]
    page.wait_until_current()
    assert wait_for_new_image(page, "#sample", lambda: page.find("#blend").send_keys(Keys.END))
    assert page.get_texts("#scores .marked") == ["9"]
    page.open_page(f"{server.url}?cell=90&towards=9")
    assert get_interpolation_classes(page) == ("9", "0")


def test_scores_cover_labels_of_every_page(browser, serve_new_run, monkeypatch):
    with serve_new_run(range(21), loss="hinge") as server:
        # The logit is the class index, so the expected means are known.
        monkeypatch.setattr(
            Generator, "compute_discriminator_logits", lambda self, images, y: y.argmax(axis=1)
        )
        for page_index, expected_mean in [(0, "10.50"), (2, "9.50")]:  # class 20 is alone on page 2
            browser.open_page(f"{server.url}?page={page_index}")
            assert browser.find("#score-summary").text.endswith(f"average {expected_mean}.")
            assert len(browser.get_texts("#scores b")) == 21
            browser.execute_script("scores.scrollIntoView()")
            assert browser.is_in_viewport("#scores .marked")


def test_long_class_names_are_not_clipped(browser, serve_new_run):
    names = [f"<i>upper case letter {letter} from the second scan" for letter in "ABCDEFGHIJKL"]
    is_clipped = """return [...document.querySelectorAll("#grid b, #scores b")].some((label) =>
        label.scrollWidth > label.clientWidth + 1 || label.scrollHeight > label.clientHeight + 3)"""
    with serve_new_run(names) as server:
        browser.open_page(server.url)
        assert browser.get_texts("#grid b") == names[:10]
        assert browser.get_texts("#scores b") == names
        for width in (1280, 400):
            assert browser.is_within_width(width)
            assert not browser.execute_script(is_clipped)
        Select(browser.find("#page")).select_by_value("1")
        browser.wait_until_current()
        assert browser.get_texts("#grid b") == browser.get_texts("#saved-grid b") == names[10:]


@pytest.mark.parametrize("viewport", [(400, 800), (800, 400), (667, 375), (915, 412)])
def test_layers_are_visible_with_sample_on_phone(page, viewport):
    page.set_viewport(*viewport)
    page.execute_script("arguments[0].scrollIntoView()", page.find("#sample-section"))
    assert page.is_in_viewport("#sample, #layers img")


@pytest.mark.parametrize("loss", ["wasserstein", "hinge"])
def test_scores_of_critic_are_not_percentages(browser, serve_new_run, loss):
    with serve_new_run(loss=loss) as server:
        browser.open_page(server.url)
        scores = browser.get_texts("#scores span")
        assert [bool(re.fullmatch(r"-?\d+\.\d+", score)) for score in scores] == [True] * 10
        assert "not a probability" in browser.find("#discriminator").text
        assert "%" not in browser.find("#discriminator").text


def test_page_of_unconditional_run_has_no_label_controls(browser, serve_new_run):
    with serve_new_run(unconditional=True, z_dim=16) as server:
        browser.open_page(f"{server.url}?cell=99&towards=3&blend=1")
        assert browser.current_url.endswith("?cell=99")
        assert browser.get_texts("#grid b") == browser.get_texts("#saved-grid b") == [""] * 10
        assert not browser.find("#label-controls").is_displayed()
        assert re.fullmatch(r"The sample scores [\d.]+%\.", browser.find("#score-summary").text)
        assert wait_for_new_image(
            browser, "#sample", lambda: browser.find("#dx").send_keys(Keys.END)
        )
        assert are_images_loaded(browser)


def test_page_of_stopped_run_names_checkpoint_step(browser, tmp_path):
    generator = dcgan.load(rebuild_run("4-dcgan-tuned", tmp_path, finished=False))
    with BackgroundServer(create_app(generator)) as server:
        browser.open_page(server.url)
    assert browser.find("#run").text.endswith("(unfinished), at step 2")
    assert len(browser.get_texts("#scores span")) == len(generator.class_names)
