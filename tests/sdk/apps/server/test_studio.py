import re

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from support.gpu_simulation import wait_until
from support.images import create_grass_image

from .helpers import (
    EXIF_MAKE_TAG,
    LEFT_CENTER,
    PAUSE_FRACTION,
    RIGHT_CENTER,
    create_test_photo,
    decode_file,
    encode_file,
    list_visible_discs,
    open_file,
    read_metric,
    start_server,
)
from .studio_page import CHROMIUM, OFFLINE_FLAGS, TIMEOUT_MS, StudioPage

CLICK_POINT = LEFT_CENTER[0], LEFT_CENTER[1] + 8  # the center is on the disc's white band
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)


@pytest.fixture
def open_studio(browser):
    """Opens pages, and fails on a script error or a request that would leave the loopback."""
    problems = []

    def open_page(client, device=DESKTOP):
        page = browser.new_page(**device)
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda x: "Security Policy" in x.text and problems.append(x.text))
        page.route(
            re.compile(r"^https?://(?!127\.0\.0\.1:)"),
            lambda route: (problems.append(route.request.url), route.abort()),
        )
        page.goto(str(client.base_url))
        return StudioPage(page)

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not problems


@pytest.fixture
def studio(open_studio, client, photo):
    (studio := open_studio(client)).open_photo(photo)
    return studio


def test_studio_keeps_each_edit_through_undo_and_download(studio):
    studio.click_pixel(CLICK_POINT)
    assert studio.list_displayed_discs() == ["right"]
    studio.remove_by_brush(RIGHT_CENTER)
    assert studio.list_displayed_discs() == []

    first_edit, second_edit = studio.edits.last, studio.edits.first
    full_strength_metrics = first_edit.locator(".metrics").text_content()
    first_edit.get_by_label("Strength").fill("0")
    assert studio.list_displayed_discs() == ["left"]
    expect(first_edit.locator(".metrics")).not_to_have_text(full_strength_metrics)
    expect(second_edit.get_by_label("Strength")).to_have_value("100")
    second_edit.get_by_label("Operator").select_option("laplacian")
    expect(second_edit).to_contain_text("laplacian, confidence")
    expect(first_edit).to_contain_text("warp, confidence")

    for _ in range(3):
        studio.get_button("Undo").click()
    assert studio.list_displayed_discs() == ["right"]
    name, data = studio.download_file()
    assert name == "grass-recsal.png" and open_file(data).getexif()[EXIF_MAKE_TAG] == "Pinhole"
    assert np.array_equal(decode_file(data)[:, 160:], create_test_photo()[:, 160:])
    assert list_visible_discs(decode_file(data)) == ["right"]

    studio.get_button("Redo").click()
    studio.page.get_by_label("Drop metadata").check()
    _, data = studio.download_file()
    assert list_visible_discs(decode_file(data)) == [] and not open_file(data).getexif()
    first_edit.get_by_role("button", name="Delete").click()
    assert studio.list_displayed_discs() == ["left"]
    dialog_types = []
    studio.page.on("dialog", lambda dialog: (dialog_types.append(dialog.type), dialog.accept()))
    studio.page.reload()
    assert dialog_types == ["beforeunload"]  # the last change is unsaved


def test_studio_erases_strokes_while_zoomed(studio):
    studio.draw_stroke(RIGHT_CENTER)
    studio.draw_stroke(RIGHT_CENTER, "Eraser")
    studio.get_button("Remove").click()
    expect(studio.message).to_contain_text("Brush over the object first")
    studio.page.mouse.move(*(anchor := studio.locate_pixel(LEFT_CENTER)))
    width = studio.page.locator("#result").bounding_box()["width"]
    studio.page.mouse.wheel(0, -100)
    expect(studio.page.locator("#result")).not_to_have_css("width", f"{width:g}px")
    assert studio.locate_pixel(LEFT_CENTER) == pytest.approx(anchor, abs=1)
    studio.remove_by_brush(LEFT_CENTER)
    assert studio.list_displayed_discs() == ["right"]


def test_studio_drops_edit_in_flight_for_second_photo(studio, photo_and_mask, edit_gate):
    studio.remove_by_brush(LEFT_CENTER)
    expect(studio.page.locator("#progress")).to_have_attribute("value", str(PAUSE_FRACTION))
    expect(studio.page.locator("#progress")).to_be_in_viewport(ratio=1)
    studio.open_photo(encode_file(photo_and_mask[0]), "second.png")
    wait_until(lambda: edit_gate.cancelled_count == 1)
    edit_gate.release.set()
    assert np.abs(studio.read_displayed_pixels() - photo_and_mask[0].astype(float)).mean() < 3
    expect(studio.get_button("Undo")).to_be_disabled()  # neither an edit nor a stroke remains

    studio.page.get_by_role("button", name="Remove 1:").click()
    assert np.median(studio.read_displayed_pixels()[photo_and_mask[1], 0]) < 150
    studio.get_button("Undo").click()
    assert np.abs(studio.read_displayed_pixels() - photo_and_mask[0].astype(float)).mean() < 3
    expect(studio.get_button("Undo")).to_be_disabled()


def test_studio_keeps_edit_in_flight_for_rejected_file(studio, edit_gate):
    studio.remove_by_brush(LEFT_CENTER)
    wait_until(lambda: edit_gate.paused_count == 1)
    studio.choose_file(b"text", "notes.png")
    expect(studio.message).to_contain_text("“notes.png” was not opened")
    edit_gate.release.set()
    assert studio.list_displayed_discs() == ["right"] and edit_gate.cancelled_count == 0


def test_studio_confirms_before_discarding_unsaved_edits(studio, photo):
    studio.remove_by_brush(LEFT_CENTER)
    studio.wait_until_idle()
    studio.page.once("dialog", lambda dialog: dialog.dismiss())
    studio.open_photo(photo, "second.png")
    assert studio.list_displayed_discs() == ["right"]
    studio.page.once("dialog", lambda dialog: dialog.accept())
    studio.open_photo(photo, "second.png")
    assert studio.list_displayed_discs() == ["left", "right"]


def test_studio_hides_proposal_covered_by_edit(studio, photo_and_mask):
    studio.open_photo(encode_file(photo_and_mask[0]))
    proposal_button = studio.page.get_by_role("button", name="Remove 1:")
    expect(proposal_button).to_be_visible()
    studio.remove_by_brush((10, 10))
    expect(studio.edits).to_have_count(1)
    expect(proposal_button).to_be_visible()
    studio.remove_by_brush(np.argwhere(photo_and_mask[1]).mean(axis=0)[::-1])
    expect(studio.edits).to_have_count(2)
    expect(proposal_button).to_be_hidden()
    studio.get_button("Undo").click()
    expect(proposal_button).to_be_visible()


def test_studio_survives_rejected_file_and_lost_server(open_studio, photo):
    with start_server(max_pixels=100_000) as client:
        (studio := open_studio(client)).open_photo(photo)
        studio.draw_stroke(LEFT_CENTER)
        studio.open_photo(b"text", name := "<img src=x onerror=alert(1)>.png")
        expect(studio.message).to_contain_text(f"“{name}” was not opened")
        expect(studio.message).to_contain_text("it is not a JPEG")
        studio.open_photo(encode_file(create_grass_image()))
        expect(studio.message).to_contain_text("400x300, more than max_pixels")
    studio.get_button("Remove").click()
    expect(studio.message).to_contain_text("The server cannot be reached")
    with start_server(port=client.base_url.port):
        studio.get_button("Remove").click()
        assert studio.list_displayed_discs() == ["right"]


def test_studio_works_by_touch_on_phone(open_studio, client, photo):
    (studio := open_studio(client, PHONE)).open_photo(photo)
    page, devtools = studio.page, studio.page.context.new_cdp_session(studio.page)

    def perform_gesture(start_points, end_points):
        for kind, points in {"Start": start_points, "Move": end_points, "End": []}.items():
            touches = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(points)]
            event = {"type": f"touch{kind}", "touchPoints": touches}
            devtools.send("Input.dispatchTouchEvent", event)

    page.touchscreen.tap(*studio.locate_pixel(CLICK_POINT))
    expect(studio.edits).to_have_count(1)
    assert studio.list_displayed_discs() == ["right"]
    studio.choose_option("Compare")
    studio.choose_option("Brush")
    for text in ("Before", "After", "of attention", "Download", "Eraser"):
        expect(page.get_by_text(text)).to_be_in_viewport(ratio=1)

    x, y = studio.locate_pixel(RIGHT_CENTER)
    perform_gesture([(x - 20, y), (x + 20, y)], [(x - 40, y), (x + 40, y)])
    assert page.locator("#result").bounding_box()["width"] == pytest.approx(750, abs=5)
    expect(studio.get_button("Remove")).to_be_disabled()  # the pinch left no stroke
    page.get_by_label("Size").fill("80")
    x, y = studio.locate_pixel(RIGHT_CENTER)
    perform_gesture([(x - 10, y)], [(x + 10, y)])
    studio.get_button("Remove").tap()
    expect(studio.edits).to_have_count(2)
    assert studio.list_displayed_discs() == []


def test_page_of_other_origin_is_rejected(browser, client):
    url = str(client.base_url.join("/v1/predict"))
    with browser.new_page(bypass_csp=True) as page:
        page.goto(f"http://localhost:{client.base_url.port}/health")  # another origin than `url`
        script = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: new FormData()})"
        page.evaluate(f"url => ({script})(url).catch(() => null)", url)
    assert read_metric(client, "recsal_requests_total", status="403") == 1
