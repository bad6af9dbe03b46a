"""The studio in a browser, operated as a user would."""

import shutil
from base64 import b64decode

from playwright.sync_api import expect

from .helpers import decode_file, list_visible_discs

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")  # None is Playwright's own
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
TIMEOUT_MS = 30_000
READ_IMAGE_SCRIPT = """async (image) => {
  await image.decode();
  const [width, height] = [image.naturalWidth, image.naturalHeight];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas.toDataURL().split(",")[1];
}"""

expect.set_options(timeout=TIMEOUT_MS)


class StudioPage:
    def __init__(self, page):
        self.page = page
        self.message, self.edits = page.locator("#message"), page.locator("#edits li")

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose_option(self, name):
        self.page.get_by_role("radio", name=name).check()

    def wait_until_idle(self):
        expect(self.page.locator("#activity")).to_be_hidden()

    def choose_file(self, data, name):
        file = {"name": name, "mimeType": "image/png", "buffer": data}
        self.page.locator("#file").set_input_files(file)

    def open_photo(self, data, name="grass.png"):
        self.choose_file(data, name)
        self.wait_until_idle()

    def locate_pixel(self, point):
        """Return the page position of a point of the photo."""
        image = self.page.locator("#result")
        frame = image.bounding_box()
        scale = frame["width"] / image.evaluate("x => x.decode().then(() => x.naturalWidth)")
        return frame["x"] + scale * point[0], frame["y"] + scale * point[1]

    def click_pixel(self, point):
        self.page.mouse.click(*self.locate_pixel(point))

    def draw_stroke(self, center, tool="Brush"):
        """Cover a disc of the test photo with the largest brush."""
        self.choose_option(tool)
        self.page.get_by_label("Size").fill("120")
        x, y = self.locate_pixel(center)
        self.page.mouse.move(x - 5, y)
        self.page.mouse.down()
        self.page.mouse.move(x + 5, y, steps=2)
        self.page.mouse.up()

    def remove_by_brush(self, center):
        self.draw_stroke(center)
        self.get_button("Remove").click()

    def read_displayed_pixels(self):
        self.wait_until_idle()
        data = b64decode(self.page.locator("#result").evaluate(READ_IMAGE_SCRIPT))
        return decode_file(data)[..., :3]

    def list_displayed_discs(self):
        return list_visible_discs(self.read_displayed_pixels())

    def download_file(self):
        """Return the file's name and contents."""
        with self.page.expect_download() as download:
            self.get_button("Download").click()
        return download.value.suggested_filename, download.value.path().read_bytes()
