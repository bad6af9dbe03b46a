"""Compares the metrics with pysaliency's, on UNISAL's maps of OSIE. Needs pysaliency."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pysaliency
from pysaliency.metrics import CC, NSS, SIM, MIT_KLDiv
from pysaliency.roc import general_roc

from common.baselines import Unisal
from recsal.evaluation import metrics
from recsal_export.data.samples import read_rgb_image
from recsal_export.data.supervision import compute_fixation_density
from recsal_export.datasets import read_dataset

np.trapz = np.trapezoid  # pysaliency uses the name that NumPy removed


class FixedDensity(pysaliency.Model):
    def __init__(self, saliency: np.ndarray) -> None:
        super().__init__(caching=False)
        self.log_density_values = np.log(saliency / saliency.sum())

    def _log_density(self, stimulus: np.ndarray) -> np.ndarray:
        return self.log_density_values


def compute_metric_pairs(
    saliency, density, fixations, negatives, baseline
) -> dict[str, tuple[float, float]]:
    """Return recsal's value and pysaliency's, by metric name."""
    x, y = np.rint(fixations).astype(int).T
    negative_x, negative_y = np.rint(negatives).astype(int).T
    unfixated = np.ones(saliency.shape, bool)
    unfixated[y, x] = False
    zeros = np.zeros_like(x)
    recorded = pysaliency.Fixations.create_without_history(x, y, zeros)
    gain = FixedDensity(saliency).information_gain(
        pysaliency.Stimuli([saliency]), recorded, FixedDensity(baseline)
    )
    fixated_values = saliency[y, x]
    return {
        "KL": (metrics.kl(saliency, density), MIT_KLDiv(saliency, density)),
        "CC": (metrics.cc(saliency, density), CC(saliency, density)),
        "SIM": (metrics.sim(saliency, density), SIM(saliency, density)),
        "NSS": (metrics.nss(saliency, fixations), NSS(saliency, x, y).mean()),
        "AUC-Judd": (
            metrics.auc_judd(saliency, fixations),
            general_roc(fixated_values, saliency[unfixated], judd=1)[0],
        ),
        "AUC-Borji": (
            metrics.auc_borji(saliency, fixations),
            general_roc(fixated_values, saliency.ravel())[0],
        ),
        "sAUC": (
            metrics.shuffled_auc(saliency, fixations, negatives),
            general_roc(fixated_values, saliency[negative_y, negative_x])[0],
        ),
        "IG": (metrics.information_gain(saliency, fixations, baseline), gain),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("osie", type=Path)
    recordings, unisal = read_dataset(parser.parse_args().osie, "val")[:20], Unisal()
    differences = defaultdict(list)
    for recording in recordings:
        saliency = unisal(read_rgb_image(recording.photo)).astype(float)
        shape = saliency.shape
        negatives = np.concatenate(
            [item.get_fixations(shape) for item in recordings if item is not recording]
        )
        density, baseline = (
            compute_fixation_density(item, shape).astype(float)
            for item in (recording, recordings[0])
        )
        pairs = compute_metric_pairs(
            saliency, density, recording.get_fixations(shape), negatives, baseline + baseline.mean()
        )
        for name, (actual, reference) in pairs.items():
            differences[name].append(abs(actual - reference))
    for name, values in differences.items():
        print(f"{name}: largest difference {max(values):.1e}")


if __name__ == "__main__":
    main()
