"""Equal-length training runs on OSIE: the paper's ablation, or an architecture search."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

from common.paper_metrics import compute_paper_scores
from common.timing import measure_median_times
from recsal.backends.onnx_runtime import OnnxRuntimeGraph
from recsal_export.modeling.weights import WEIGHTS_FILE_NAME, load_network
from recsal_export.onnx_export.graphs import GraphExporter
from recsal_export.training.config import TrainingConfig
from recsal_export.training.presets import PRESETS, override_architecture
from recsal_export.training.run import run_training

FAST_PRESET = PRESETS["fast"]
ABLATION = {"base": {"head": "base"}} | {
    f"{supervision}, {head}": {"head": head, "supervision": supervision}
    for supervision in ("temporal", "spatial")
    for head in ("incremental", "non-incremental")
}
SEARCH = {
    "MobileNetV4-S, 384x288, width 16": {},
    "MobileNetV4-S, 256x192, width 16": {"size": (192, 256)},
    "MobileNetV4-S, 512x384, width 16": {"size": (384, 512)},
    "MobileNetV4-S, 384x288, width 32": {"width": 32, "decoder_widths": (32, 32, 32, 64, 128)},
    "MobileNetV3-L, 384x288, width 16": {"encoder": "mobilenetv3"},
    "ResNet18, 384x288, width 16": {"encoder": "resnet18"},
}


def train_variant(name: str, overrides: dict, seed: int, options: argparse.Namespace) -> Path:
    directory = options.output / options.study / f"{name}, seed {seed}"
    hyperparameters = replace(FAST_PRESET.hyperparameters, epochs=options.epochs, batch_size=8)
    config = TrainingConfig(
        [options.osie],
        override_architecture(FAST_PRESET.architecture, **overrides),
        hyperparameters,
        seed,
    )
    run_training(config, directory, options.output / "cache", torch.device("cpu"))
    return directory


def create_prediction_job(directory: Path) -> partial:
    network = load_network(directory)[0]
    if not (graph := directory / "predict.onnx").exists():
        onnx.save(GraphExporter(network, directory / WEIGHTS_FILE_NAME).export_prediction(), graph)
    photos = np.zeros((1, *network.architecture.size, 3), np.uint8)
    return partial(OnnxRuntimeGraph(graph, threads=2), photos=photos)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("ablation", "search"))
    parser.add_argument("osie", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs"), help="runs resume here")
    parser.add_argument("--epochs", type=float, default=4)
    options = parser.parse_args()
    if options.study == "ablation":
        print("| Head | KL | CC | SIM | NSS |\n|---|---|---|---|---|")
        for name, overrides in ABLATION.items():
            directories = [
                train_variant(name, overrides | {"size": (192, 256)}, n, options) for n in range(3)
            ]
            table = np.array(
                [compute_paper_scores(directory, options.osie).mean(0) for directory in directories]
            )
            cells = (f"{column.mean():.3f} ± {column.std(ddof=1):.3f}" for column in table.T)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    else:
        directories = {
            name: train_variant(name, overrides, 0, options) for name, overrides in SEARCH.items()
        }
        times_ms = measure_median_times(
            {name: create_prediction_job(directory) for name, directory in directories.items()}, 100
        )
        print("| Network | KL | CC | Graph, ms |\n|---|---|---|---|")
        for name, directory in directories.items():
            kl, cc, *_ = compute_paper_scores(directory, options.osie).mean(0)
            print(f"| {name} | {kl:.3f} | {cc:.3f} | {times_ms[name]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
