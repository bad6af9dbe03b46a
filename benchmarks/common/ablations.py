"""Context managers that disable parts of an edit, to measure what each contributes."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from recsal.operators.warp import operator as warp


@contextmanager
def disable_refinement() -> Iterator[None]:
    """Keep the initial parameters: no step through the predictor's gradient."""
    with patch("recsal.editing.pipeline.optimize_edits", lambda plan, *_: plan):
        yield


@contextmanager
def disable_saliency_prior() -> Iterator[None]:
    """Also ignore saliency in warp's source costs, and give the predictor one candidate."""
    with (
        disable_refinement(),
        patch.multiple("recsal.operators.warp.pyramid", SALIENCY_COST=0, SALIENT_SOURCE_COST=0),
        patch.object(warp, "CANDIDATES", warp.CANDIDATES[:1]),
    ):
        yield
