"""The arguments of `recsal-export`."""

import argparse
from pathlib import Path

from recsal.apps.cli.runner import Parser, create_positive_parser
from recsal.backends.config import PRECISIONS

PROGRAM_NAME = "recsal-export"
ENCODERS = ("mobilenetv4", "mobilenetv3", "efficientnet", "resnet18", "densenet121", "dinov2")
SAM2_REPOSITORY = "facebook/sam2.1-hiera-tiny"
MODEL_HELP = "fast, accurate, or a directory"
DATA_HELP = "directories of photos with fixations"

parse_positive_int, parse_positive_float = (
    create_positive_parser(int),
    create_positive_parser(float),
)


def create_parser() -> argparse.ArgumentParser:
    parser = Parser(prog=PROGRAM_NAME, description="Train, score and export RecSal models.")
    commands = parser.add_subparsers(dest="command", required=True)
    _add_train_arguments(
        commands.add_parser("train", help="train a network; run it again to resume")
    )

    add = commands.add_parser("label", help="label objects for a segmenter's training").add_argument
    add("photos", nargs="*", type=Path, help="directories of photos whose objects to segment")
    add("--subjects", nargs="+", type=Path, default=[], help="subject masks to find persons in")
    add("-o", "--output", type=Path, required=True, help="for the label maps; run again to resume")
    add("--count", type=parse_positive_int, help="the maximum photo count of each directory")
    add("--side", type=int, choices=(256, 512, 1024), default=1024, help="of SAM 2's input")
    add("--max-seconds", type=parse_positive_float, help="stop after this wall time")
    add("--device", default="cpu", help="a PyTorch device, such as cuda:0")

    add = commands.add_parser("evaluate", help="print a model's scores").add_argument
    add("model", help=MODEL_HELP)
    add("data", nargs="+", type=Path, help=DATA_HELP)
    add("--split", choices=("val", "train", "all"), default="val")

    add = commands.add_parser("onnx", help="write a directory for recsal.load_model").add_argument
    add("model", help=f"{MODEL_HELP} with weights")
    add("-o", "--output", type=Path, help="by default beside the weights; for accurate, the cache")
    add("--data", nargs="+", type=Path, default=[], help="datasets to score for the model card")
    add("--size", type=_parse_size, metavar="WxH", help="the input size, if not the training size")
    add("--int8", type=Path, metavar="PHOTOS", help="add an INT8 prediction, calibrated on these")
    add("--standalone", action="store_true", help="write only the prediction, as the file OUTPUT")
    add("--overwrite", action="store_true", help="replace a model in OUTPUT")

    add = commands.add_parser("sam2", help="build the segmenter 'accurate'").add_argument
    add("-o", "--output", type=Path, help="by default the cache")
    add("--from", dest="source", default=SAM2_REPOSITORY, help="a hub repository or a copy of one")
    add("--overwrite", action="store_true", help="replace a segmenter in OUTPUT")

    add = commands.add_parser("engine", help="add TensorRT engines to a model").add_argument
    add("model", help=MODEL_HELP)
    add("--device", type=int, default=0, help="the index of a GPU of the target type")
    add("--precision", choices=PRECISIONS["tensorrt"], default="fp16")

    add = commands.add_parser(
        "generator", help="write a directory for the GAN operator"
    ).add_argument
    add(
        "module", metavar="FILE.py:NAME", help="a class or function that returns the PyTorch module"
    )
    add("-o", "--output", type=Path, required=True)
    add("--overwrite", action="store_true", help="replace a generator in OUTPUT")
    return parser


def _add_train_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, help=DATA_HELP)
    add("-o", "--output", type=Path, required=True, help="for the checkpoint and the weights")
    add("--seed", type=int, default=0)
    add("--device", default="cpu", help="a PyTorch device, such as cuda:0")
    add("--cache", type=Path, help="for preprocessed photos, which runs may share (OUTPUT/cache)")
    add("--online", action="store_true", help="augment and label on the device, with no cache")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--preset", choices=("fast", "accurate", "paper", "segmenter"), default="fast")
    add("--from", dest="initial_model", metavar="MODEL", help=f"fine-tune {MODEL_HELP}")
    add = parser.add_argument_group("architecture overrides").add_argument
    add("--encoder", choices=ENCODERS)
    add("--head", choices=("base", "incremental", "non-incremental"))
    add("--supervision", choices=("spatial", "temporal"))
    add("--size", type=_parse_size, metavar="WxH", help="the input size for a 4:3 photo")
    add("--width", type=parse_positive_int, help="the head's channel count")
    add = parser.add_argument_group("hyperparameter overrides").add_argument
    add("--epochs", type=parse_positive_float)
    add("--batch-size", type=parse_positive_int)
    add("--learning-rate", type=parse_positive_float)
    add("--encoder-learning-rate-scale", type=parse_positive_float, metavar="SCALE")
    add("--density-loss-weight", type=parse_positive_float, metavar="WEIGHT")
    add("--crop-scale", type=parse_positive_float, help="of training crops, relative to --size")
    add("--max-seconds", type=parse_positive_float, help="shorten the schedule to this wall time")
    add = parser.add_argument_group("distillation").add_argument
    add("--teacher", metavar="MODEL", help=MODEL_HELP)
    add("--teacher-size", type=_parse_size, metavar="WxH", help="its input size for a 4:3 photo")
    add("--labels", type=Path, help="for a segmenter: the output of `label`, for DATA and --photos")
    add("--photos", nargs="+", type=Path, default=[], help="more directories for it to label")
    add("--skip-dataset-labels", action="store_true", help="label only --photos")
    add(
        "--views", type=parse_positive_int, default=0, help="the number of synthetic views to label"
    )


def _parse_size(text: str) -> tuple[int, int]:
    """Parse "WxH" as (height, width)."""
    if text.count("x") != 1:
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, got {text!r}")
    width, height = map(parse_positive_int, text.split("x"))
    return height, width
