"""A real server on a loopback port, on a thread of the test process."""

import io
import threading
from contextlib import contextmanager

import httpx2
import numpy as np
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

import recsal
from recsal.apps.options import ServerOptions
from recsal.apps.server import edit_routes
from recsal.apps.server.application import create_application
from recsal.apps.server.command import create_listener, create_server
from recsal.networks.saliency_model import resolve_model
from support.gpu_simulation import TIMEOUT_S, wait_until
from support.images import create_grass_image, draw_distractor

EXIF_MAKE_TAG = 271
PAUSE_FRACTION = 0.25
LEFT_CENTER, RIGHT_CENTER, RADIUS_PX = (70, 120), (240, 80), 14
LEFT_BOX, RIGHT_BOX = "52,102,89,139", "222,62,259,99"


@contextmanager
def start_server(model=None, port=0, **options):
    """Yield an HTTP client of a new server."""
    application = create_application(resolve_model(model), ServerOptions(**options))
    server, listener = create_server(application), create_listener("127.0.0.1", port)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        wait_until(lambda: server.started)
        with httpx2.Client(base_url=url, timeout=TIMEOUT_S, trust_env=False) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


class EditGate:
    """Pauses each edit at `PAUSE_FRACTION`, until it is cancelled or `release` is set."""

    def __init__(self, monkeypatch):
        self.release, self.paused_count, self.cancelled_count = threading.Event(), 0, 0
        self._run_edit = edit_routes.run_edit
        monkeypatch.setattr(edit_routes, "run_edit", self._run_paused_edit)

    def _run_paused_edit(self, photo, mask, keep, options, model, cancel, progress):
        def pause_edit(fraction):
            if not (self.release.is_set() or cancel.is_set()):
                if progress:
                    progress(PAUSE_FRACTION)
                self.paused_count += 1
                wait_until(lambda: self.release.is_set() or cancel.is_set())

        try:
            return self._run_edit(photo, mask, keep, options, model, cancel, pause_edit)
        except recsal.Cancelled:
            self.cancelled_count += 1
            raise


def create_test_photo():
    """Return 320x200 pixels of grass with a red disc at `LEFT_CENTER` and `RIGHT_CENTER`."""
    photo = create_grass_image((200, 320))
    for center in (LEFT_CENTER, RIGHT_CENTER):
        draw_distractor(photo, center, RADIUS_PX)
    return photo


def list_visible_discs(pixels):
    """Return the names of the discs of `create_test_photo` that are still red."""
    centers = {"left": LEFT_CENTER, "right": RIGHT_CENTER}
    return [name for name, (x, y) in centers.items() if pixels[y + 8, x, 0] > 200]


def encode_file(pixels, format="PNG"):
    exif = Image.Exif()
    exif[EXIF_MAKE_TAG] = "Pinhole"
    Image.fromarray(pixels).save(file := io.BytesIO(), format, exif=exif)
    return file.getvalue()


def open_file(data):
    return Image.open(io.BytesIO(data))


def decode_file(data):
    return np.asarray(open_file(data))


def post_form(client, endpoint, headers=None, **fields):
    """Post a multipart form. Bytes become files, and a list becomes a repeated field."""
    parts = [
        (name, ("upload", value) if isinstance(value, bytes) else (None, str(value)))
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return client.post(f"/v1/{endpoint}", files=parts, headers=headers)


def read_metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(x.value for x in samples if x.name == name and labels.items() <= x.labels.items())
