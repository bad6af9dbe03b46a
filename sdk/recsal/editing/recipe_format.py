"""The recipe file: a zip of `recipe.json` and the .npy arrays that it refers to by index.

Field names of the structs are the stored keys. Nothing is pickled.
"""

import io
import zipfile
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from recsal.editing.fingerprint import FINGERPRINT_SHAPE, Fingerprint
from recsal.editing.recipe_migration import migrate_version1_parameters
from recsal.editing.rendering import RegionEdit
from recsal.errors import ModelError
from recsal.image.geometry import Box, Shape, get_image_box, intersect_boxes
from recsal.image.roi import Roi, RoiArray
from recsal.operators.base import ParameterSet
from recsal.operators.registry import OPERATOR_REGISTRY
from recsal.regions.region import Region
from recsal.utils.format_version import check_format_version

FORMAT_VERSION = 2
INDEX_FILE_NAME = "recipe.json"
MAX_UNPACKED_BYTES = 1 << 30
MAX_GRID_NODE_COUNT = 1 << 24

Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Side = Annotated[int, msgspec.Meta(ge=1)]


class RecipeEntry(NamedTuple):
    region: Region
    edit: RegionEdit | None
    stage: int = 0  # each stage edits the result of the one before it


class RecipeContents(NamedTuple):
    shape: Shape
    entries: tuple[RecipeEntry, ...]
    fingerprint: Fingerprint | None


class _StoredRoi(msgspec.Struct):
    box: tuple[int, int, int, int]
    shape: tuple[Side, Side]


class _StoredArray(msgspec.Struct):
    values: int
    frame: _StoredRoi


class _StoredEdit(msgspec.Struct):
    operator: str
    options: dict[str, Any]
    amount: Fraction
    values: dict[str, int]
    frames: dict[str, _StoredRoi]
    fields: dict[str, _StoredArray]
    matte: _StoredArray | None


class _StoredRegion(msgspec.Struct):
    before: float
    after: float
    mask: _StoredArray
    change: _StoredEdit | None
    confidence: Fraction | None = None
    stage: int = 0


class _StoredVersion(msgspec.Struct):
    format_version: int


class _StoredRecipe(_StoredVersion):
    shape: tuple[Side, Side]
    regions: list[_StoredRegion]
    fingerprint: int | None = None


def serialize_recipe(recipe: RecipeContents) -> bytes:
    arrays: list[NDArray[Any]] = []

    def store_array(array: NDArray[Any]) -> int:
        arrays.append(array)
        return len(arrays) - 1

    def store_roi_array(array: RoiArray) -> _StoredArray:
        return _StoredArray(store_array(array.values), _StoredRoi(*array.roi))

    def store_edit(edit: RegionEdit) -> _StoredEdit:
        if edit.operator.name not in OPERATOR_REGISTRY:
            raise ModelError(f"a recipe cannot store the unknown operator {edit.operator.name!r}")
        parameters = edit.parameters
        return _StoredEdit(
            edit.operator.name,
            edit.operator.serialize_options(),
            edit.blend_weight,
            {name: store_array(array) for name, array in parameters.values.items()},
            {name: _StoredRoi(*roi) for name, roi in parameters.rois.items()},
            {name: store_roi_array(array) for name, array in parameters.fields.items()},
            parameters.matte and store_roi_array(parameters.matte),
        )

    regions = [
        _StoredRegion(
            region.before,
            region.after,
            store_roi_array(region.coverage),
            store_edit(edit) if edit else None,
            region.confidence,
            stage,
        )
        for region, edit, stage in recipe.entries
    ]
    fingerprint = None if recipe.fingerprint is None else store_array(recipe.fingerprint)
    index = _StoredRecipe(FORMAT_VERSION, recipe.shape, regions, fingerprint)
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        with archive.open(INDEX_FILE_NAME, "w") as member:
            member.write(msgspec.json.encode(index, enc_hook=np.generic.item))
        for array_index, array in enumerate(arrays):
            with archive.open(f"{array_index}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
    return file.getvalue()


def deserialize_recipe(data: bytes) -> RecipeContents:
    """Parse a recipe of any released version.

    Raises:
        ModelError: It has a later format version.
        Exception: It is corrupt. The zip, JSON and array readers share no narrower base class.
    """
    archive = zipfile.ZipFile(io.BytesIO(data))
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to {size:,} bytes, expected at most {MAX_UNPACKED_BYTES:,}")
    text = archive.read(INDEX_FILE_NAME)
    version = msgspec.json.decode(text, type=_StoredVersion).format_version
    check_format_version(version, FORMAT_VERSION, "the recipe")
    index = msgspec.json.decode(text, type=_StoredRecipe)

    loaded_indices: set[int] = set()

    def load_array(array_index: int, *dtypes: str) -> NDArray[Any]:
        if array_index in loaded_indices:  # it would multiply the unpacked size
            raise ValueError(f"array {array_index} is referenced more than once")
        loaded_indices.add(array_index)
        array: NDArray[Any] = np.load(
            io.BytesIO(archive.read(f"{array_index}.npy")), allow_pickle=False
        )
        if array.dtype not in dtypes or not np.isfinite(array).all():
            raise ValueError(f"array {array_index} must be finite {' or '.join(dtypes)}")
        return array

    def load_roi_array(stored: _StoredArray, *dtypes: str) -> RoiArray:
        values, roi = load_array(stored.values, *dtypes), _load_roi(stored.frame)
        if values.shape[:2] != roi.box.shape:
            raise ValueError(
                f"array {stored.values} has shape {values.shape}, expected {roi.box.shape}"
            )
        return RoiArray(values, roi)

    def load_edit(stored: _StoredEdit, mask: RoiArray) -> RegionEdit:
        parameters = ParameterSet(
            {
                name: load_array(array_index, "float32")
                for name, array_index in stored.values.items()
            },
            rois={name: _load_roi(roi) for name, roi in stored.frames.items()},
            fields={
                name: load_roi_array(x, "float32", "uint8") for name, x in stored.fields.items()
            },
            matte=load_roi_array(stored.matte, "float32") if stored.matte else None,
        )
        if any(np.prod(roi.box.shape) > MAX_GRID_NODE_COUNT for roi in parameters.rois.values()):
            raise ValueError(f"a grid has more than {MAX_GRID_NODE_COUNT:,} nodes")
        if version == 1:
            parameters = migrate_version1_parameters(stored.operator, parameters)
        operator = OPERATOR_REGISTRY[stored.operator].deserialize_options(stored.options)
        return RegionEdit(operator, parameters, mask, stored.amount)

    entries = []
    for stored in index.regions:
        mask = load_roi_array(stored.mask, "uint8")
        edit = load_edit(stored.change, mask) if stored.change else None
        name = edit.operator.name if edit else None
        entries.append(
            RecipeEntry(
                Region(name, stored.before, stored.after, mask, stored.confidence),
                edit,
                stored.stage,
            )
        )
    fingerprint = None
    if index.fingerprint is not None:
        fingerprint = load_array(index.fingerprint, "uint8").reshape(FINGERPRINT_SHAPE)
    return RecipeContents(index.shape, tuple(entries), fingerprint)


def _load_roi(stored: _StoredRoi) -> Roi:
    box = Box(*stored.box)
    if intersect_boxes(box, get_image_box(stored.shape)) != box or not all(box.shape):
        raise ValueError(
            f"the box {stored.box} is empty or outside an image of shape {stored.shape}"
        )
    return Roi(box, stored.shape)
