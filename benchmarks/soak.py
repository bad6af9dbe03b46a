"""Runs mixed calls on many threads, and reports mismatches and memory growth. Needs glibc."""

import argparse
import contextlib
import ctypes
import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import psutil
from PIL import Image

import recsal
from common.inputs import create_photo
from common.timing import Job
from recsal.array_types import RgbImage
from recsal.operators.registry import OPERATOR_NAMES

MASK_BOX = recsal.Box(170, 120, 215, 170)
CALLS_PER_SAMPLE = 250
WARMUP_FRACTION = 0.2  # of the calls


class MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in (
            *("arena", "ordblks", "smblks", "hblks", "hblkhd"),
            *("usmblks", "fsmblks", "uordblks", "fordblks", "keepcost"),
        )
    )


def measure_memory_mb() -> dict[str, float]:
    """A leak increases both values. Free blocks that malloc retains increase only the first."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    heap = mallinfo2()
    return {
        "Resident": psutil.Process().memory_info().rss / 1e6,
        "Allocated": (heap.uordblks + heap.hblkhd) / 1e6,
    }


def encode_image(image: RgbImage, format: str) -> bytes:
    Image.fromarray(image).save(file := io.BytesIO(), format)
    return file.getvalue()


def create_weighted_jobs(model: recsal.Model) -> list[tuple[Job, int]]:
    """Return each job with its relative frequency."""
    photo = create_photo(320, 240)
    files = [encode_image(photo, format) for format in ("JPEG", "PNG", "WEBP", "TIFF")]
    sources = [*files, photo, photo[::-1, :, 0], photo / 255, create_photo(600, 900)]
    recipe_bytes = recsal.reduce_distraction(
        photo, MASK_BOX, operator="conv", model=model
    ).recipe.to_bytes()

    def predict_density(source):
        return recsal.predict(source, model=model).density

    def apply_recipe(source):
        return recsal.Recipe.from_bytes(recipe_bytes).apply(source).encode("jpeg")

    def predict_truncated_file():
        with contextlib.suppress(recsal.PhotoError):
            return recsal.predict(files[0][:3000])
        return 0

    def edit_photo(function, source, operator):
        return function(source, MASK_BOX, operator=operator, model=model).image

    return [
        *[(partial(predict_density, source), 8) for source in sources],
        *[(partial(apply_recipe, file), 5) for file in files],
        (predict_truncated_file, 10),
        *[
            (partial(edit_photo, recsal.reduce_distraction, files[0], name), 1)
            for name in [*OPERATOR_NAMES, "auto"]
        ],
        (partial(edit_photo, recsal.draw_attention, photo, "conv"), 1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5000)
    parser.add_argument("--threads", type=int, default=8)
    options = parser.parse_args()
    model = recsal.load_model(backend="cpu", threads=1)
    jobs, weights = zip(*create_weighted_jobs(model), strict=True)
    expected = [job() for job in jobs]
    order = np.random.default_rng(0).choice(
        len(jobs), options.calls, p=np.divide(weights, sum(weights))
    )
    mismatch_count, samples = 0, []
    with ThreadPoolExecutor(options.threads) as pool:
        for indices in np.split(order, range(CALLS_PER_SAMPLE, len(order), CALLS_PER_SAMPLE)):
            mismatch_count += sum(
                pool.map(lambda n: not np.array_equal(jobs[n](), expected[n]), indices)
            )
            samples.append(measure_memory_mb())
    print(f"{options.calls} calls, none failed, {mismatch_count} differ from the serial result")
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        warm_mb = max(values[: max(round(WARMUP_FRACTION * len(values)), 1)])
        growth = max(values) / warm_mb - 1
        print(f"{name}: {warm_mb:.0f} MB after warm-up, then at most {growth:+.1%}")
        print("  MB:", *(f"{value:.1f}" for value in values))


if __name__ == "__main__":
    main()
