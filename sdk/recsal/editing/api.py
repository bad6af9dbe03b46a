"""The public calls that edit a photo."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from recsal.editing.pipeline import EditRequest, create_recipe
from recsal.editing.result import Edit
from recsal.editing.validation import (
    create_progress_callback,
    parse_margin,
    resolve_operators,
    validate_strength,
)
from recsal.errors import MaskError, RecsalError
from recsal.networks.saliency_model import Model, resolve_model
from recsal.operators import Conv, Laplacian, Operator, Warp
from recsal.photo import MAX_PIXELS, MaskSource, PhotoSource, read_mask, read_photo
from recsal.photo.masks import copy_mask_source, read_protected_mask
from recsal.regions.margin import Margin
from recsal.utils.parallel_map import (
    ErrorPolicy,
    apply_error_policy,
    capture_error,
    map_with_prefetch,
    validate_batch_arguments,
)

# What "auto" tries, in order. A region may be a person or an animal, so the alternative to
# erasing it only lowers its contrast.
MASKED_OPERATORS: list[Operator] = [Warp(), Laplacian()]
MASK_FREE_OPERATORS: list[Operator] = [Laplacian(), Laplacian(channels="lightness")]
EMPHASIS_OPERATORS: list[Operator] = [Conv(), Laplacian(recolor=True), Laplacian()]


def reduce_distraction(
    photo: PhotoSource,
    mask: MaskSource | None = None,
    *,
    operator: str | Operator = "auto",
    margin: Margin = "auto",
    target: float | ArrayLike = 0.0,
    strength: float = 1.0,
    keep: MaskSource | None = None,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
    model: Model | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Edit:
    """Edit a region until it stops drawing attention. By default this erases it.

    Args:
        photo: A path, bytes, an open binary file, a PIL image, an array, a tensor or an `Edit`.
        mask: The region: an image, a `Box`, or a list of masks. With None, detected distractions
            are attenuated and nothing is erased.
        operator: "auto", "warp", "recolor", "conv", "laplacian" or an `Operator`.
        margin: How far an erasing edit extends beyond `mask`, in pixels. "auto" adds the object's
            edge and blur, up to 1% of the long side. With 0, no pixel outside `mask` changes.
        target: The target saliency: a factor of the original below 1, or an (H, W) map on the
            scale of `np.asarray(predict(photo))`.
        strength: From 0, which returns the input, to 1.
        keep: A mask of pixels that are neither changed nor copied from.
        progress: Called with a fraction from 0 to 1.
        cancel: An event that stops the edit when it is set.
        model: The result of `load_model`. The default is `fast` on the CPU.
        max_pixels: The largest photo or mask to accept.

    Returns:
        The edit, which is rendered on first use.

    Raises:
        PhotoError: `photo` is unreadable.
        MaskError: A mask is unreadable, has another aspect ratio, or covers the whole photo.
        TooLargeError: An input exceeds `max_pixels`.
        Cancelled: `cancel` was set.
        TypeError, ValueError: An option is invalid.
    """
    operators = resolve_operators(
        operator, MASK_FREE_OPERATORS if mask is None else MASKED_OPERATORS
    )
    if mask is None and operators[0].requires_mask:
        raise ValueError(f"the operator {operators[0].name} needs a mask, got mask=None")
    report_progress = create_progress_callback(progress, cancel)
    request = EditRequest(
        operators, target, False, parse_margin(margin), resolve_model(model), report_progress
    )
    return _run_edit(photo, mask, keep, strength, max_pixels, request)


def draw_attention(
    photo: PhotoSource,
    mask: MaskSource,
    *,
    operator: str | Operator = "auto",
    target: float | ArrayLike = 4.0,
    strength: float = 1.0,
    keep: MaskSource | None = None,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
    model: Model | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Edit:
    """Edit a region so that it draws attention. No pixel outside `mask` changes.

    Args:
        photo: As in `reduce_distraction`, like every argument that is not listed here.
        mask: The region, which is required.
        operator: "auto", "recolor", "conv", "laplacian" or an `Operator` that does not erase.
        target: A factor of the original saliency above 1, or an (H, W) map.

    Returns:
        The edit, which is rendered on first use.

    Raises:
        RecsalError, TypeError, ValueError: As in `reduce_distraction`.
    """
    operators = resolve_operators(operator, EMPHASIS_OPERATORS)
    if not operators[0].supports_emphasis:
        raise ValueError(
            f"the operator {operators[0].name} only lowers saliency, so it cannot draw attention"
        )
    if mask is None:
        raise MaskError("draw_attention needs a mask, got mask=None")
    report_progress = create_progress_callback(progress, cancel)
    request = EditRequest(operators, target, True, 0, resolve_model(model), report_progress)
    return _run_edit(photo, mask, keep, strength, max_pixels, request)


def reduce_many(
    pairs: Iterable[tuple[PhotoSource, MaskSource | None]],
    *,
    errors: ErrorPolicy = "raise",
    model: Model | None = None,
    max_pixels: int = MAX_PIXELS,
    **options: Any,
) -> Iterator[Edit | RecsalError]:
    """Call `reduce_distraction` for each pair, concurrently and lazily.

    Args:
        pairs: Any iterable of (photo, mask), in which the mask may be None.
        errors: "raise", or "return" to yield a failed pair's error instead of its edit.
        model: As in `reduce_distraction`.
        max_pixels: As in `reduce_distraction`.
        **options: Further keywords of `reduce_distraction`.

    Returns:
        An iterator over the results, in the order of `pairs`.

    Raises:
        RecsalError, TypeError, ValueError: As in `reduce_distraction`, during iteration.
    """
    validate_batch_arguments(pairs, errors, name="pairs")
    model = resolve_model(model)
    worker_model = model.create_worker_model()

    def copy_inputs(pair: tuple[PhotoSource, MaskSource | None]) -> tuple[Any, Any]:
        """Read the inputs before the caller closes a file or reuses a buffer."""
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("reduce_many expects (photo, mask) pairs, in which mask may be None")
        photo = pair[0]
        if not isinstance(photo, Edit):
            photo = read_photo(photo, max_pixels)
            photo = photo if photo.file else photo.copy_if_borrowed()
        return photo, copy_mask_source(pair[1], max_pixels)

    def edit_pair(pair: tuple[Any, Any]) -> Edit:
        return reduce_distraction(*pair, model=worker_model, max_pixels=max_pixels, **options)

    inputs = (capture_error(copy_inputs, pair) for pair in pairs)
    results = map_with_prefetch(partial(capture_error, edit_pair), inputs, model.threads)
    return apply_error_policy(results, errors)


def _run_edit(
    photo: PhotoSource,
    mask: MaskSource | None,
    keep: MaskSource | None,
    strength: float,
    max_pixels: int,
    request: EditRequest,
) -> Edit:
    validate_strength(strength)
    request.report_progress(0)
    source = read_photo(photo, max_pixels)
    coverage = None if mask is None else read_mask(mask, source.shape, max_pixels)
    protected_mask = read_protected_mask(keep, source.shape, max_pixels)
    source = source.copy_if_borrowed()
    recipe = create_recipe(source, coverage, protected_mask, request)
    request.report_progress(1)
    return recipe.replay(photo if isinstance(photo, Edit) else source, strength=strength)
