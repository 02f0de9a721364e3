#!/bin/sh
# Rewrite the pins from pyproject.toml and the lists below. Needs uv on the PATH.
# Existing pins stay where they can; pass --upgrade or --upgrade-package NAME to move them.
set -eu
cd "$(dirname "$0")"

pin() {
    uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate "$@"
}

pin "$@" -o runtime.txt ../../pyproject.toml
echo uv | pin "$@" -o test.txt -c runtime.txt --extra test ../../pyproject.toml -
printf '%s\n' hatchling editables | pin "$@" -o wheel.txt -c test.txt -
printf '%s\n' uv py-rattler pillow resvg-py macholib | pin "$@" -o build.txt -c test.txt -
echo ziglang | pin "$@" -o compiler.txt -
echo pre-commit | pin "$@" -o hooks.txt -
