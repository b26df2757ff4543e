#!/usr/bin/env bash
# Fail unless lib/ is exactly the export of nbs/.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r pyproject.toml nbs lib "$scratch"
# nbdev never deletes a module, so start without any: one whose notebook is gone then shows in the diff.
find "$scratch/lib" -name '*.py' -delete
(cd "$scratch" && nbdev-export)
diff -ru -x __pycache__ lib "$scratch/lib" || {
    echo "lib/ is not the export of nbs/. Run 'make export', and delete any module that has no notebook." >&2
    exit 1
}
