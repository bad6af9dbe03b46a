"""The arguments of the `recsal` command."""

import argparse
import re
from pathlib import Path

import recsal
from recsal.apps.cli.runner import Parser, create_positive_parser
from recsal.apps.options import DEFAULT_PORT, MaskArgument, ServerOptions
from recsal.backends.config import PRECISION_NAMES, PRECISIONS
from recsal.operators.registry import OPERATOR_NAMES
from recsal.photo import MAX_PIXELS
from recsal.regions.margin import Margin

EDIT_COMMAND_SUMMARIES = {
    "reduce": "edit a region to reduce its saliency",
    "emphasize": "edit a region to increase its saliency",
}
MASK_HELP = "an image that is white inside the region, or X0,Y0,X1,Y1"

parse_positive_int = create_positive_parser(int)
parse_positive_float = create_positive_parser(float)


def parse_mask(text: str) -> MaskArgument:
    if re.fullmatch(r"-?\d+(, ?-?\d+){3}", text):
        return recsal.Box(*map(int, text.split(",")))
    return Path(text)


def parse_device(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def parse_margin(text: str) -> Margin:
    if text == "auto":
        return "auto"
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected auto or an integer >= 0, got {text!r}")
    return int(text)


def parse_aspect_ratio(text: str) -> float:
    """Parse WIDTH:HEIGHT, with any of `:/x` between them, or their quotient."""
    try:
        width, *height = map(parse_positive_float, re.split("[:/x]", text, maxsplit=1))
    except argparse.ArgumentTypeError:
        message = f"expected positive numbers as in 4:5 or 0.8, got {text!r}"
        raise argparse.ArgumentTypeError(message) from None
    return width / height[0] if height else width


def create_parser() -> argparse.ArgumentParser:
    model_parser = Parser(add_help=False)
    add = model_parser.add_argument
    add("--model", default="fast", help="fast (the default), accurate, or a model directory")
    add("--device", type=parse_device, default=0, help="a GPU index, or cpu")

    backend_parser = Parser(add_help=False, parents=[model_parser])
    add = backend_parser.add_argument
    add("--backend", choices=["auto", *PRECISIONS], help="cpu by default")
    add("--precision", choices=["auto", *PRECISION_NAMES], default="auto")
    add("--threads", type=parse_positive_int)
    add("--segmenter", default="fast", help="fast (the default), accurate, or a directory")

    output_parser = Parser(add_help=False, parents=[backend_parser])
    output_parser.add_argument("--overwrite", action="store_true", help="replace existing outputs")

    photo_parser = Parser(add_help=False, parents=[output_parser])
    add = photo_parser.add_argument
    add("--max-pixels", type=parse_positive_int, default=MAX_PIXELS, help="reject larger images")

    batch_parser = Parser(add_help=False, parents=[photo_parser])
    add = batch_parser.add_argument
    add("photos", nargs="+", type=Path, help="files, directories or glob patterns")
    add("-o", "--output", type=Path, required=True, help="a file for one photo, else a directory")
    add("--ray", metavar="ADDRESS", help="run the batch on this Ray cluster")

    encoding_parser = Parser(add_help=False, parents=[batch_parser])
    add = encoding_parser.add_argument
    add("--quality", type=int, help="1 to 100; by default a JPEG keeps its quality")
    add("--no-metadata", action="store_true", help="drop EXIF and XMP, including location")

    parser = Parser(prog="recsal", description=recsal.__doc__)
    subparsers = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, parent: Parser, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, parents=[parent], help=summary, description=summary)

    predict_parser = add_command("predict", batch_parser, "predict a saliency map")
    predict_parser.add_argument("--overlay", action="store_true", help="draw a heat map")
    predict_parser.set_defaults(quality=None, no_metadata=False)

    add = add_command("crop", encoding_parser, "crop to the most salient part").add_argument
    add("--aspect-ratio", type=parse_aspect_ratio, required=True, help="such as 4:5 or 0.8")

    for name, summary in EDIT_COMMAND_SUMMARIES.items():
        _add_edit_arguments(add_command(name, encoding_parser, summary), name == "emphasize")

    add = add_command("find", photo_parser, "list the distractions in photos").add_argument
    add("photos", nargs="+", type=Path, help="files, directories or glob patterns")
    add("-o", "--output", type=Path, help="for masks: a file for one photo, else a directory")
    add("--keep", type=parse_mask, help=f"a region to exclude: {MASK_HELP}")
    add("--top", type=parse_positive_int, metavar="N", help="list only the N most distracting")
    add("--json", action="store_true")

    add = add_command("gaze", output_parser, "analyze an eye-tracking study").add_argument
    add("original", type=Path, help="a directory of photos with fixations.csv, or a CSV file in it")
    add("edited", type=Path, nargs="?", help="the same for the edited photos")
    add("--masks", type=Path, help="a directory with a mask for each photo, matched by name")
    add("--viewing-time", type=parse_positive_float, default=5000.0, metavar="MS")
    add("-o", "--output", type=Path, required=True, help="the output directory")

    add = add_command("studio", backend_parser, "edit photos in a local web page").add_argument
    add("--port", type=parse_positive_int, help="by default the first free port from 8000")

    _add_server_arguments(add_command("serve", backend_parser, "run the HTTP service"))

    add_command("check", model_parser, "list the backends that run on this machine")

    add = add_command("bench", backend_parser, "benchmark a backend").add_argument
    add("--batches", nargs="+", type=parse_positive_int, metavar="N", help="batch sizes")
    add("--seconds", type=parse_positive_float, default=2.0, help="duration of each measurement")
    add("--json", action="store_true")
    return parser


def _add_server_arguments(parser: argparse.ArgumentParser) -> None:
    add, defaults = parser.add_argument, ServerOptions()
    add("--host", default=defaults.host, help="the address to listen on (%(default)s)")
    add("--port", type=int, default=DEFAULT_PORT, help="0 selects a free port (%(default)s)")
    host_help = "a name or glob pattern by which clients may address the service; repeatable"
    add("--allow-host", action="append", default=[], metavar="NAME", help=host_help)
    for flag, default, summary in (
        ("--max-upload-bytes", defaults.max_upload_bytes, "reject larger request bodies"),
        ("--max-pixels", defaults.max_pixels, "reject larger images"),
        ("--max-requests", defaults.max_requests, "reject further concurrent requests"),
    ):
        help_text = f"{summary} (%(default)s)"
        add(flag, type=parse_positive_int, default=default, metavar="N", help=help_text)


def _add_edit_arguments(parser: argparse.ArgumentParser, increases_saliency: bool) -> None:
    add = parser.add_argument
    mask_help = f"{MASK_HELP}, or a directory of masks"
    add("--mask", type=parse_mask, required=increases_saliency, help=mask_help)
    add("--keep", type=parse_mask, help=f"a region that must not change: {MASK_HELP}")
    add("--operator", choices=["auto", *OPERATOR_NAMES], default="auto")
    add("--target", type=float, help="the target saliency, as a multiple of the original")
    add("--strength", type=float, default=1.0, help="from 0 (the input) to 1")
    parser.set_defaults(increases_saliency=increases_saliency, margin=None)
    if not increases_saliency:
        add(
            "--margin",
            type=parse_margin,
            help="auto, or pixels that erasing may exceed the mask by",
        )
