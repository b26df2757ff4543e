"""Strip what changes with every run of a notebook. Reports lose all outputs, since those may show real data."""

import sys
from pathlib import Path

import nbformat
from nbdev.clean import nbdev_clean

from podium.core.setup import KERNELSPEC

WIDGET_MEDIA_TYPE = "application/vnd.jupyter.widget-view+json"


def clean_notebook(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata = {"kernelspec": KERNELSPEC}
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        if "reports" in path.parts:
            cell.outputs = []
        else:
            cell.outputs = [output for output in cell.outputs if WIDGET_MEDIA_TYPE not in output.get("data", {})]
    nbformat.write(notebook, path)
    nbdev_clean(fname=str(path))  # its own `clear_all` would drop the `parameters` tag


if __name__ == "__main__":
    for name in sys.argv[1:]:
        clean_notebook(Path(name))
