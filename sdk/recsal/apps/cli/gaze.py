"""`recsal gaze`: printing and saving the results of an eye-tracking study."""

import io
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from recsal.apps.jobs import encode_image, write_output
from recsal.apps.options import ModelOptions, load_model_from_options
from recsal.apps.progress import track_progress
from recsal.evaluation.gaze_csv import GazeError
from recsal.evaluation.gaze_statistics import compute_gaze_map
from recsal.evaluation.gaze_study import (
    Measurements,
    get_paired_values,
    measure_stimulus,
    read_stimuli,
    summarize_study,
)
from recsal.image.color import quantize
from recsal.photo.listing import PhotoIndex

TITLE_BY_REGION_KEY = {
    "saliency": "Gaze saliency",
    "duration": "Time in the region, ms",
    "first_gaze": "First gaze, ms",
}
PLOT_SIZE_INCHES = (9, 3.4)
PLOT_DPI = 120


def run_gaze_study(
    original: Path,
    edited: Path | None,
    model_options: ModelOptions,
    *,
    mask_directory: Path | None,
    viewing_time_ms: float,
    output_directory: Path,
    overwrite: bool,
) -> None:
    """Write study.json, the gaze maps and, with `mask_directory`, plot.png."""
    if edited and not mask_directory:
        raise GazeError("comparing two conditions needs --masks, for the region in each photo")
    conditions = {"original": original} | ({"edited": edited} if edited else {})
    stimuli = read_stimuli(conditions, viewing_time_ms)
    summary_path, plot_path = output_directory / "study.json", output_directory / "plot.png"
    map_paths = [
        output_directory / stimulus.condition / f"{stimulus.name}.gaze.png" for stimulus in stimuli
    ]
    for path in [summary_path, *map_paths] + ([plot_path] if mask_directory else []):
        if path.exists() and not overwrite:
            raise GazeError(f"{str(path)!r} exists; pass --overwrite to replace it")

    model = load_model_from_options(model_options)
    mask_index = PhotoIndex(mask_directory) if mask_directory else None
    measurements: Measurements = defaultdict(dict)
    for stimulus in track_progress(stimuli, len(stimuli), "photo"):
        measurement = measure_stimulus(stimulus, model, mask_index, viewing_time_ms)
        measurements[stimulus.condition][stimulus.name] = measurement
    summary = summarize_study(measurements, has_regions=bool(mask_index))
    for label, scores in summary["scores"].items():
        display_label = label.replace("centre", "center")  # study.json keeps its key
        print(
            f"{display_label:18}", *(f"{metric} {score:.3f} " for metric, score in scores.items())
        )

    for stimulus, path in zip(stimuli, map_paths, strict=True):
        gaze_map = compute_gaze_map(stimulus.trials, stimulus.shape)
        pixels = quantize(gaze_map / gaze_map.max(), np.dtype(np.uint8))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_output(path, encode_image(pixels, path.suffix), overwrite)
    if mask_index:
        captions = {key: _format_comparison(row) for key, row in summary["regions"].items()}
        for key, caption in captions.items():
            print(f"{TITLE_BY_REGION_KEY[key]}: {caption}")
        write_output(plot_path, _render_plot(measurements, captions), overwrite)
    write_output(summary_path, json.dumps(summary, indent=1).encode(), overwrite)


def _format_comparison(comparison: dict[str, float]) -> str:
    means = (comparison[name] for name in ("original", "edited") if name in comparison)
    test = " (t = {t:.2f}, p = {p:.2g})".format(**comparison) if "t" in comparison else ""
    return " -> ".join(f"{mean:.4g}" for mean in means) + test


def _render_plot(measurements: Measurements, captions: dict[str, str]) -> bytes:
    figure = Figure(PLOT_SIZE_INCHES, layout="constrained")
    for axes, key in zip(figure.subplots(1, len(captions)), captions, strict=True):
        values = get_paired_values(measurements, key)
        axes.plot(list(measurements), values, ".-", color="silver")
        axes.plot(list(measurements), values.mean(axis=1), "o-", color="black")
        axes.set_title(f"{TITLE_BY_REGION_KEY[key]}\n{captions[key]}", fontsize=10)
        axes.margins(x=0.25)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=PLOT_DPI)
    return buffer.getvalue()
