"""A segmenter directory, as the networks that detection runs."""

from dataclasses import replace
from pathlib import Path

from recsal.backends.config import BackendConfig
from recsal.networks.crop_network import CropNetwork
from recsal.networks.model_registry import SEGMENTERS
from recsal.networks.sam2_network import Sam2Network
from recsal.networks.segmenter_card import read_segmenter_card


class SegmentationModel:
    """Reads a card now, and loads each graph on its first use. Thread-safe.

    Attributes:
        directory: The segmenter directory.
        crop_network: The directory's network, or the bundled one beside SAM 2, which has no
            person score and cannot find the subject.
        sam2_network: The network that gives the final masks, if the directory has it.

    Raises:
        ModelError: `directory` has no valid card.
    """

    def __init__(self, directory: Path, config: BackendConfig) -> None:
        self.directory, self.sam2_network = directory, None
        config = replace(config, precision="fp32")
        card = read_segmenter_card(directory)
        if card.architecture == "sam2":
            self.sam2_network = Sam2Network(directory, card, config)
            directory = SEGMENTERS.fast_directory
            card = read_segmenter_card(directory)
        self.crop_network = CropNetwork(directory, card, config)
