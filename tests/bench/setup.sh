#!/bin/sh
# Fetches the reviewers that Palisade is measured beside into the folder $1.
set -eu
command -v bwrap > /dev/null || { echo "The benchmarks need bubblewrap on PATH." >&2; exit 1; }
mkdir -p "$1"
cd "$1"
[ ! -f complete ] || exit 0
npm install --prefix . --ignore-scripts --no-audit --no-fund @alibaba-group/open-code-review@1.12.4
"$(command -v micromamba || command -v mamba || command -v conda)" create --yes --quiet --prefix "$PWD/venv" --channel conda-forge python=3.12 pip
venv/bin/pip install --quiet pr-agent==0.49.0
touch complete
