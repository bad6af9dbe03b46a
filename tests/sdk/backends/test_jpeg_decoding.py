"""The GPU's JPEG path, run by TorchCodec's CPU decoder."""

import numpy as np
import pytest

import recsal
from recsal.backends import jpeg_decoding
from recsal.evaluation.metrics import cc
from recsal.photo import read_photo
from recsal.utils import parallel_map
from support.gpu_simulation import create_simulated_gpu_model
from support.jpeg_files import create_color_jpegs, encode_jpeg


@pytest.fixture
def decoder():
    return jpeg_decoding.JpegDecoder("cpu")


@pytest.fixture
def decoded_batch_sizes(monkeypatch):
    batch_sizes, decode_jpeg = [], jpeg_decoding.decode_jpeg

    def record_batch(files, **options):
        batch_sizes.append(len(files))
        return decode_jpeg(files, **options)

    monkeypatch.setattr(jpeg_decoding, "decode_jpeg", record_batch)
    monkeypatch.setattr(parallel_map, "MAX_BATCH_DELAY_S", 60)
    return batch_sizes


def test_previews_match_cpu_orientation_and_color(decoder, decoded_batch_sizes, monkeypatch):
    monkeypatch.setattr(jpeg_decoding, "MAX_BATCH_PIXEL_COUNT", 8 * 400 * 600)
    photos = [read_photo(file) for file in create_color_jpegs()]
    requests = [(x, (x.shape[0] * 2 // 3, x.shape[1] * 2 // 3)) for x in photos]
    for actual, (photo, shape) in zip(decoder.create_previews(requests), requests, strict=True):
        assert np.abs(actual.astype(int) - photo.create_preview(shape)).mean() < 0.5
    assert decoded_batch_sizes == [8, 3]


def test_predict_many_decodes_other_files_on_cpu(decoder, decoded_batch_sizes):
    valid = encode_jpeg(6)
    photos = [valid, encode_jpeg(mode="L"), valid[:9000], encode_jpeg(mode="CMYK"), valid]
    model = create_simulated_gpu_model(decoder)
    results = list(recsal.predict_many(photos, model=model, errors="return"))
    assert isinstance(results.pop(2), recsal.PhotoError) and decoded_batch_sizes == [2]
    for actual, photo in zip(results, photos[:2] + photos[3:], strict=True):
        assert cc(actual.density, recsal.predict(photo).density) > 0.999


def test_predict_decodes_file_but_not_its_edit(decoder, decoded_batch_sizes):
    model, file = create_simulated_gpu_model(decoder), encode_jpeg()
    photo = read_photo(file)
    flipped = photo.with_pixels(photo.pixels[::-1].copy(), lambda gain_map: gain_map)
    for source in (file, flipped):
        assert cc(*(recsal.predict(source, model=x).density for x in (model, None))) > 0.999
    assert decoded_batch_sizes == [1]


def test_rejected_batch_is_decoded_on_cpu(decoder, monkeypatch):
    def reject_batch(*_, **__):
        raise RuntimeError("nvjpegDecodeBatched failed")

    monkeypatch.setattr(jpeg_decoding, "decode_jpeg", reject_batch)
    actual = recsal.predict(file := encode_jpeg(), model=create_simulated_gpu_model(decoder))
    assert np.array_equal(actual.density, recsal.predict(file).density)
