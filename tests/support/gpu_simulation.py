"""A model that takes the GPU code paths of batching and JPEG decoding, and computes on the CPU."""

import time
from dataclasses import replace

import recsal
from recsal.backends.session import InferenceSession

TIMEOUT_S = 30


class SimulatedGpuSession(InferenceSession):
    """Records each run's batch size, and calls `before_run` first."""

    def __init__(self, cpu_session, jpeg_decoder):
        super().__init__(cpu_session.specs, cpu_session.checksums, cpu_session.config)
        self.cpu_session, self.jpeg_decoder = cpu_session, jpeg_decoder
        self.batch_sizes, self.before_run = [], lambda: None

    @property
    def config(self):
        return replace(self.cpu_session.config, backend="cuda")

    def __getitem__(self, name):
        def run_graph(**inputs):
            self.before_run()
            self.batch_sizes.append(len(next(iter(inputs.values()))))
            return self.cpu_session[name](**inputs)

        return run_graph

    def get_jpeg_decoder(self):
        return self.jpeg_decoder


def create_simulated_gpu_model(jpeg_decoder=None):
    model = recsal.load_model(backend="cpu")
    session = SimulatedGpuSession(model.session, jpeg_decoder)
    return recsal.Model(model.directory, model.card, session, model.segmenter)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)
