"""Plots each model's accuracy against its latency, both from this run."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import recsal
from common.baselines import Unisal
from common.inputs import create_photo
from common.timing import measure_median_times
from recsal_export.evaluation import evaluate_predictor


def predict_array(model: recsal.Model, photo: np.ndarray) -> np.ndarray:
    return np.asarray(recsal.predict(photo, model=model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("osie", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/tradeoff.png"))
    options, unisal, photo = parser.parse_args(), Unisal(), create_photo(800, 600)
    recsal_predictors = {
        name: partial(predict_array, recsal.load_model(name, backend="cpu"))
        for name in ("fast", "accurate")
    }
    timed_predictors = recsal_predictors | {"UNISAL": unisal.predict_with_recsal_resize}
    times_ms = measure_median_times(
        {name: partial(run, photo) for name, run in timed_predictors.items()}, 30
    )
    figure = Figure((5.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, predict in (recsal_predictors | {"UNISAL": unisal}).items():
        point = times_ms[name], evaluate_predictor(predict, options.osie)["CC"]
        print(f"{name}: {point[0]:.1f} ms, CC {point[1]:.3f}")
        axes.plot(*point, "o", color="tab:blue" if name in recsal_predictors else "gray")
        axes.annotate(name, point, (7, -3), textcoords="offset points")
    axes.set(xscale="log", xlabel="ms for an 800x600 photo", ylabel="CC on OSIE")
    axes.margins(0.2)
    axes.grid(alpha=0.3)
    figure.savefig(options.output, dpi=110)


if __name__ == "__main__":
    main()
