from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recsal
from recsal.backends.dynamic_batching import BatchedGraph
from support.gpu_simulation import create_simulated_gpu_model, wait_until
from support.images import create_grass_image


def test_batched_graph_merges_only_equal_shapes():
    input_shapes = []

    def double_input(x):
        if not input_shapes:
            wait_until(lambda: graph.batcher.pending_count == len(inputs))
        input_shapes.append(x.shape)
        return [2 * x]

    graph = BatchedGraph(double_input)
    inputs = [np.full(shape, sum(shape)) for shape in [(1, 2), (2, 2), (3, 2), (4, 2), (1, 5)]]
    with ThreadPoolExecutor(len(inputs)) as pool:
        outputs = list(pool.map(lambda x: graph(x=x)[0], inputs))
    assert [x.tolist() for x in outputs] == [(2 * x).tolist() for x in inputs]
    assert len(input_shapes) <= 3 and (1, 5) in input_shapes


def test_batched_graph_recovers_from_error():
    graph = BatchedGraph(lambda x: [x.reshape(1, 2)])
    with pytest.raises(ValueError, match="reshape"):
        graph(x=np.ones((1, 3)))
    assert graph(x=np.ones((1, 2)))[0].shape == (1, 2) and graph.batcher.pending_count == 0


def test_concurrent_predict_calls_share_batches():
    model = create_simulated_gpu_model()
    session, batcher = model.session, model.session.get_batched_graph("predict.onnx").batcher
    photos = [np.roll(create_grass_image((60, 80)), 9 * index, 1) for index in range(4)]
    session.before_run = lambda: (
        session.batch_sizes or wait_until(lambda: batcher.pending_count == len(photos))
    )
    with ThreadPoolExecutor(len(photos)) as pool:
        results = list(pool.map(lambda photo: recsal.predict(photo, model=model), photos))
    assert len(session.batch_sizes) <= 2 and sum(session.batch_sizes) == len(photos)
    for actual, photo in zip(results, photos, strict=True):
        np.testing.assert_allclose(actual.density, recsal.predict(photo).density, rtol=1e-3)
