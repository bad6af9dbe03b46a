"""Times every call and command against a baseline or a lower bound from the same run."""

import argparse
import io
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch

import kernels
import paper
import processes
import recsal
from common.baselines import Unisal
from common.inputs import PHOTO_SIZES, create_disc_mask, create_photo, create_wire_mask, encode_jpeg
from common.timing import compare_times, measure_median_times, print_timing_header
from recsal.backends.config import get_usable_thread_count
from recsal.image.resize import resize
from recsal.operators.registry import OPERATOR_NAMES
from recsal.photo import read_photo
from recsal.photo.encoding import encode_photo
from recsal_export.modeling.network import RecSal
from recsal_export.training.presets import PRESETS


class SpeedBenchmark:
    def __init__(self, model: str, threads: int, directory: Path) -> None:
        self.model, self.threads = recsal.load_model(model, backend="cpu", threads=threads), threads
        self.unisal, self.directory = Unisal(threads), directory
        torch.set_num_threads(threads)
        unisal_input = self.unisal.normalize_input(
            resize(create_photo(640, 480), self.unisal.INPUT_SHAPE)
        )
        self.run_unisal = partial(self.unisal.graph, input=unisal_input)

    def predict_array(self, photo):
        return np.asarray(recsal.predict(photo, model=self.model))

    def edit_photo(self, photo, mask, operator, function=recsal.reduce_distraction):
        edit = function(photo, mask, operator=operator, model=self.model)
        if mask is not None and not any(region.operator for region in edit.regions):
            print(f"({operator} changed nothing, so the next time is too short)")
        return edit

    def measure_predictions(self) -> None:
        for name, size in {"800x600": (800, 600), **PHOTO_SIZES}.items():
            photo, round_count = create_photo(*size), 100 if size[0] < 1000 else 5
            jobs = {f"`np.asarray(predict(array))`, {name}": partial(self.predict_array, photo)}
            compare_times(
                jobs,
                "UNISAL, with the same resizing",
                partial(self.unisal.predict_with_recsal_resize, photo),
                round_count,
            )
            (path := self.directory / "photo.jpg").write_bytes(encode_jpeg(photo))
            jobs = {
                f"`predict(path).density`, {name}": partial(recsal.predict, path, model=self.model)
            }
            compare_times(jobs, "a full decode", lambda path=path: read_photo(path).pixels, 7)
        photos = [encode_jpeg(create_photo(640, 480))] * 40
        batch_jobs = {
            "`predict_many`, 40 files": lambda: list(recsal.predict_many(photos, model=self.model))
        }
        compare_times(
            batch_jobs, "a loop", lambda: [recsal.predict(x, model=self.model) for x in photos], 3
        )

    def measure_edits(self) -> None:
        def render_image(*arguments):
            return self.edit_photo(*arguments).image

        photo = create_photo(*PHOTO_SIZES["12 MP"])
        mask = create_disc_mask(photo.shape, 0.05)
        jobs = {
            f"{name}, 5% of a 12 MP array": partial(render_image, photo, mask, name)
            for name in [*OPERATOR_NAMES, "auto"]
        }
        jobs["`draw_attention`, the same"] = partial(
            render_image, photo, mask, "auto", recsal.draw_attention
        )
        compare_times(jobs, "one UNISAL run", self.run_unisal, 3)

    def measure_calls(self) -> None:
        """The default edit for each kind of mask, and the calls that take none, at each size."""

        def render_image(photo, mask):
            return self.edit_photo(photo, mask, "auto").image

        for size, (width, height) in PHOTO_SIZES.items():
            photo = create_photo(width, height)
            masks = {
                "1%": create_disc_mask(photo.shape, 0.01),
                "30%": create_disc_mask(photo.shape, 0.3),
                "a wire": create_wire_mask(photo.shape),
                "20 components": create_disc_mask(photo.shape, 0.05, 20),
                "no mask": None,
            }
            jobs = {
                f"auto, {name}, {size}": partial(render_image, photo, mask)
                for name, mask in masks.items()
            }
            point = recsal.Point(round(0.6 * width), round(0.68 * height))
            for call in (
                partial(recsal.select, photo, point),
                partial(recsal.find_subject, photo),
                partial(recsal.find_distractions, photo),
                partial(recsal.suggest_crop, photo, aspect_ratio=1),
            ):
                jobs[f"`{call.func.__name__}`, {size}"] = partial(call, model=self.model)
            compare_times(jobs, "one UNISAL run", self.run_unisal, 2)

    def measure_files(self) -> None:
        def edit_and_save(*arguments):
            self.edit_photo(*arguments).save(io.BytesIO())

        def run_lower_bound(data):
            encode_photo(read_photo(data), "jpeg", None, True)
            return [self.run_unisal() for _ in range(15)]

        for size, dimensions in PHOTO_SIZES.items():
            data, jobs = encode_jpeg(create_photo(*dimensions)), {}
            for area_fraction in (0.01, 0.3):
                coverage = create_disc_mask(dimensions[::-1], area_fraction)
                mask = cv2.imencode(".png", coverage)[1].tobytes()
                jobs |= {
                    f"{name}, {area_fraction:.0%} of a {size} file": partial(
                        edit_and_save, data, mask, name
                    )
                    for name in OPERATOR_NAMES
                }
            compare_times(
                jobs, "decode, encode and 15 UNISAL runs", partial(run_lower_bound, data), 1
            )

    def measure_components(self) -> None:
        photo = create_photo(*PHOTO_SIZES["12 MP"])
        single_disc_mask, multi_disc_mask = (
            create_disc_mask(photo.shape, 0.05, count) for count in (1, 20)
        )
        for name in OPERATOR_NAMES:
            job, baseline = (
                lambda mask=mask, name=name: self.edit_photo(photo, mask, name).image
                for mask in (multi_disc_mask, single_disc_mask)
            )
            compare_times(
                {f"{name}, 20 components, 12 MP": job},
                "one component of the same area",
                baseline,
                1,
            )

        photo = create_photo(1200, 900)
        multi_disc_mask = create_disc_mask(photo.shape, 0.05, 20)
        count, labels = cv2.connectedComponents(multi_disc_mask)
        for index in range(1, count):  # a distractor in each disc
            photo[cv2.erode((labels == index).view(np.uint8), np.ones((15, 15))) > 0] = (
                40,
                200,
                30 + 10 * index,
            )

        def compute_drop(image):
            before, after = (
                x[multi_disc_mask > 0].sum() / x.sum() for x in map(self.unisal, (photo, image))
            )
            return 100 * (1 - after / before)

        for name in OPERATOR_NAMES:
            separately_edited = photo.copy()
            for component in (labels == index for index in range(1, count)):
                edit = recsal.reduce_distraction(photo, component, operator=name, model=self.model)
                separately_edited[component] = edit.image[component]
            joint_drop, separate_drop = (
                compute_drop(self.edit_photo(photo, multi_disc_mask, name).image),
                compute_drop(separately_edited),
            )
            print(
                f"{name}, 20 components: {joint_drop:.1f}% drop; separately, {separate_drop:.1f}%"
            )

    def measure_replay(self) -> None:
        def apply_recipe(recipe):
            return recipe.apply(frame).image

        frame = create_photo(1920, 1080)
        recipes = {
            name: self.edit_photo(frame, create_disc_mask(frame.shape, 0.05), name).recipe
            for name in OPERATOR_NAMES
        }
        jobs = {
            f"`recipe.apply`, {name}, 5% of 1080p": partial(apply_recipe, recipe)
            for name, recipe in recipes.items()
        }
        jobs["a recipe to bytes and back"] = lambda: recsal.Recipe.from_bytes(
            recipes["warp"].to_bytes()
        )
        compare_times(jobs, "copying the frame", frame.copy, 40)

    def measure_kernels(self) -> None:
        kernels.compare_with_reference((204, 204), self.threads)
        kernels.compare_with_reference((1080, 1920), self.threads)
        kernels.compare_with_remap((3000, 4000), self.threads)

    def measure_paper(self) -> None:
        """The network's weights do not change its time, so they are random."""
        network = RecSal(PRESETS["paper"].architecture).eval().requires_grad_(False)
        photo = create_photo(640, 480)
        mask = create_disc_mask(photo.shape, 0.05)
        for name in ("warp", "recolor"):
            method, start_time = paper.METHODS[name], time.perf_counter()
            paper.run_method(method._replace(step_count=3), network, photo, mask > 0)
            paper_seconds = (time.perf_counter() - start_time) / 3 * method.step_count
            edit = {name: lambda name=name: self.edit_photo(photo, mask, name).image}
            seconds = measure_median_times(edit, 3)[name] / 1000
            print(f"{name}, 0.3 MP: {seconds:.2f} s; paper, extrapolated: {paper_seconds:.0f} s")

    def measure_processes(self) -> None:
        for measure in (
            processes.measure_cold_starts,
            processes.measure_peak_memory,
            processes.measure_batch_throughput,
        ):
            measure(self.directory, self.threads)


PARTS = [
    "predictions",
    "edits",
    "calls",
    "files",
    "components",
    "replay",
    "kernels",
    "paper",
    "processes",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--threads", nargs="+", type=int, default=[get_usable_thread_count(), 1])
    options = parser.parse_args()
    for threads in options.threads:
        print(f"\n{threads} threads")
        print_timing_header()
        with TemporaryDirectory() as directory:
            benchmark = SpeedBenchmark(options.model, threads, Path(directory))
            for part in options.parts:
                getattr(benchmark, f"measure_{part}")()


if __name__ == "__main__":
    main()
