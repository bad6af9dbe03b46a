#!/usr/bin/env bash
# Fine-tunes `fast` on a study, and scores both: examples/fine_tune.sh STUDY OUTPUT [--epochs N]
set -euo pipefail
recsal-export train "$1" --from fast -o "$2" "${@:3}"
recsal-export onnx "$2" --data "$1"
recsal-export evaluate fast "$1"
recsal-export evaluate "$2" "$1"
