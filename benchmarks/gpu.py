"""On a GPU: the kernels against PyTorch, then prediction and editing on each installed backend."""

from collections import deque
from collections.abc import Callable
from functools import partial

import cupy
import torch
from torchcodec.decoders import decode_jpeg

import recsal
from common.inputs import create_disc_mask, create_photo, encode_jpeg
from common.timing import compare_times, measure_median_times, print_timing_header
from kernels import compare_with_reference
from recsal.apps.cli import main as run_cli

ARRAY_COUNT, JPEG_COUNT, JPEG_BATCH_SIZE, EDIT_COUNT = 4096, 1024, 64, 32
MASK_AREA_FRACTION = 0.02
ROUND_COUNT = 3


def create_exhausting_job(function: Callable, items: list, model: recsal.Model) -> Callable:
    return lambda: deque(function(items, model=model), maxlen=0)


def measure_prediction(model: recsal.Model) -> None:
    arrays = [create_photo(*model.card.size[::-1])] * ARRAY_COUNT
    files = [encode_jpeg(create_photo(1920, 1080))]
    job = create_exhausting_job(recsal.predict_many, arrays, model)
    duration_ms = measure_median_times({"arrays": job}, ROUND_COUNT)["arrays"]
    print(f"`predict_many` of input-size arrays: {1000 * ARRAY_COUNT / duration_ms:.0f} photos/s\n")

    def decode_batches() -> None:
        for _ in range(JPEG_COUNT // JPEG_BATCH_SIZE):
            decode_jpeg(files * JPEG_BATCH_SIZE, device="cuda")
        torch.cuda.synchronize()

    print_timing_header()
    job = create_exhausting_job(recsal.predict_many, files * JPEG_COUNT, model)
    label = f"`predict_many`, {JPEG_COUNT} 1080p JPEGs"
    compare_times({label: job}, "batched decoding alone", decode_batches, ROUND_COUNT)


def measure_editing(model: recsal.Model) -> None:
    models = model, recsal.load_model(backend="cpu")
    photo = create_photo(4000, 3000)
    edit = partial(
        recsal.reduce_distraction, photo, create_disc_mask(photo.shape, MASK_AREA_FRACTION)
    )
    gpu_job, cpu_job = (partial(edit, model=x) for x in models)
    compare_times({"The default edit, 12 MP": gpu_job}, "the CPU backend", cpu_job, ROUND_COUNT)

    photo = create_photo(1920, 1080)
    pairs = [(photo, create_disc_mask(photo.shape, MASK_AREA_FRACTION))] * EDIT_COUNT
    gpu_job, cpu_job = (create_exhausting_job(recsal.reduce_many, pairs, x) for x in models)
    compare_times({f"`reduce_many`, {EDIT_COUNT} at 1080p": gpu_job}, "the CPU backend", cpu_job, 1)


def main() -> None:
    print(torch.cuda.get_device_name())
    for backend in ("torch", "tensorrt", "cuda"):
        print(f"\n{backend}")
        if run_cli(["bench", "--backend", backend, "--seconds", "1"]) == 0:
            measure_prediction(model := recsal.load_model(backend=backend))
            measure_editing(model)
    print_timing_header()
    for shape in ((204, 204), (1080, 1920)):
        compare_with_reference(shape, 1, cupy.asarray, torch.cuda.synchronize)


if __name__ == "__main__":
    main()
