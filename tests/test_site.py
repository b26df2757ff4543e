"""`podium run`: settings, failures and pages."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

from podium.cli import main
from podium.core.setup import KERNELSPEC
from podium.reporting import batch, reference
from podium.reporting.exports import list_notebooks
from podium.reporting.settings import get_packaged_root, read_runs

REPORT = """
if word:  # these imports take seconds, so only one test makes them
    from podium.reporting.narration import finding
    from podium.reporting.style import figure, show
    show(figure("Costs $5 or $x_", "x", "y"))
else:
    finding = lambda text: display(text, metadata={"podium": {"finding": text}})
finding(f"{word} {100 // rows}")
print("RECEIVED", query, len(columns), columns[-1], shape)
"""
LOCAL_PATH = re.compile(
    r"(?<![\w./:-])(/(home|Users|root|tmp|work|mnt|var|opt|private|workspaces?)/[\w.-]+|[A-Z]:\\+\w\w+\\)"
)


def skip_execution(input_path, output_path, parameters, **options):
    """Replaces papermill where a test needs no kernel."""
    input_path, output_path = (Path(path.format()) for path in (input_path, output_path))
    notebook = nbformat.read(input_path, as_version=4)
    notebook.metadata["papermill"] = {"duration": 0, "output_path": str(output_path)}
    nbformat.write(notebook, output_path)
    return notebook


def write_notebook(path, tags=("parameters",)):
    parameters = v4.new_code_cell(
        'data = "simulated"\nrows = 1  # how many\nword = ""\nquery = "a=b"\ncolumns = ["a"]\nshape = (1, 2)',
        metadata={"tags": list(tags)},
    )
    cells = [v4.new_markdown_cell("# Title\n\n> Summary"), parameters, v4.new_code_cell(REPORT, id="divide")]
    nbformat.write(v4.new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC}), path)


@pytest.fixture
def project(tmp_path, monkeypatch):
    directory = tmp_path / "my {project}"
    directory.mkdir()
    monkeypatch.chdir(directory)
    write_notebook("report.ipynb")

    def write(text):
        Path("settings.ini").write_text("[DEFAULT]\nnotebook = report.ipynb\n" + text)

    return write


def test_a_failed_run_keeps_its_last_page_and_lets_the_others_finish(project, capsys):
    project("[first]\nrows = 4\n[real]\ndata = data/absent\nget = Ask for it.")
    assert main(["run", "--all"]) == 0
    assert "Skipped real: there is no data/absent. Ask for it." in capsys.readouterr().out
    last_page = Path("reports/first.html").read_bytes()

    project("[first]\nrows = 0\n[second]\ndata = .\nrows = 5")
    assert main(["run", "--all"]) == 1
    error = capsys.readouterr().err
    assert "Run first failed in report.ipynb, cell 3 (divide): ZeroDivisionError" in error
    assert "Traceback" not in error
    assert Path("reports/first.html").read_bytes() == last_page
    assert re.findall("<li>(.*?)</li>", Path("reports/index.html").read_text()) == [" 20", " 25"]


def test_a_trial_page_is_self_contained_and_keeps_text_as_text(project, tmp_path, monkeypatch):
    kernel = tmp_path / "kernels" / "python3"
    kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text('{"argv": ["false"], "display_name": "other", "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    word = '<script>"); 1/0 # {x} 100%'
    overrides = ["-p", "query", "x=y", "-p", "columns", '["a","bc"]']
    long_directory = tmp_path / ("t" * 100)  # too long for a Unix socket
    long_directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long_directory))
    project("[first]\nsource = Not this directory.")
    assert main(["run", "-p", "word", word, "-p", "data", str(kernel), *overrides]) == 0

    assert not Path("reports").exists()
    assert Path("out/trial/.gitignore").read_text() == "*\n"
    assert json.loads(Path("out/trial/first.json").read_text())["findings"] == [f"{word} 100"]
    page = Path("out/trial/first.html").read_text()
    for text in (page, Path("out/trial/index.html").read_text()):
        assert not re.search(r'<script|src="(?!data:)|<link[^>]+href="(?!data:)', text)
        assert str(tmp_path) not in text
    assert str(tmp_path) not in Path("out/trial/first.ipynb").read_text()
    assert "Not this directory" not in page
    assert 'alt="Costs $5 or $x_."' in page
    assert "<details" in page
    assert "RECEIVED x=y 2 bc (1, 2)" in page
    assert re.search(r"data = python3, word = &lt;.*python 3\.", page, re.DOTALL)


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ("[a]\nrow = 3", [], "Did you mean 'rows'"),
        ("sead = 3\n[a]", [], "sead"),
        ("[a]", ["-p", "sead", "3"], "sead"),
        ("[a]\nrows = many", [], "rows must be like 1, not 'many'"),
        ("[a]\ncolumns = a, b", [], "columns must be like ['a'], not 'a, b'"),
        ("[a]\ncolumns = 'a'", [], "columns must be like"),
        ("[a]\ncache = perhaps", [], "cache must be like True"),
        ("[a]", ["b"], "Unknown run 'b'"),
        ("[a]\nnotebook = gone.ipynb", [], "gone.ipynb"),
        ("[a]\nnotebook = settings.ini", [], "Cannot read the notebook"),
        ("[a]\n[a]", [], "already exists"),
        ("[a]\njust words", [], "just words"),
        ("[../a]", [], "cannot be called"),
        ("[a]", ["--settings", "other.ini"], "other.ini"),
        ("[a]", ["-p", "data", "nowhere"], "nowhere"),
    ],
)
def test_bad_settings_raise_before_anything_runs(project, settings, arguments, expected, capsys):
    project(settings)
    assert main(["run", *arguments]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert expected in message
    assert not Path("reports").exists()


def test_a_lost_parameters_tag_is_an_error(project, capsys):
    project("[a]")
    write_notebook("report.ipynb", tags=())
    assert main(["run"]) == 1
    assert "report.ipynb has no cell tagged 'parameters'" in capsys.readouterr().err


def test_the_committed_site_is_whole_and_every_real_run_names_its_source():
    root = get_packaged_root()
    runs = read_runs(root / "settings.ini", root, [], everything=True)
    assert all(run.source and run.download_hint for run in runs if run.data)
    pages = list((root / "reports").glob("*.html"))
    published = set((root / "reports").rglob("*.*")) - set((root / "reports").glob("*.ipynb"))
    assert sum(path.stat().st_size for path in published) < 8e6
    assert (
        {"ieee-full-reproduction", "survey-age-claims"}
        < {page.stem for page in pages}
        < {"index", *(r.name for r in runs)}
    )
    for page in pages:
        text = page.read_text()
        assert all((root / "reports" / link).exists() for link in re.findall(r'href="([\w/-]+\.(?:html|ipynb))', text))
        assert page.stem == "index" or 'href="notebooks/' in text


@pytest.mark.parametrize("text", ["<p>/home/ann/data", "in /Users/ann", '"/tmp/tmpab12"', r"C:\\Users\\ann"])
def test_the_local_path_pattern_matches_other_machines(text):
    assert LOCAL_PATH.search(text)


def test_no_committed_page_or_notebook_holds_a_local_path():
    root = get_packaged_root()
    paths = {*root.glob("reports/**/*.*"), *list_notebooks(root)}
    texts = {path: re.sub(r"[\w+/=]{200,}", "", path.read_text()) for path in paths}  # without base 64
    assert {path.name: match[0] for path, text in texts.items() if (match := LOCAL_PATH.search(text))} == {}


@pytest.mark.parametrize("name", ["first.html", "first.ipynb", "index.html", "notebooks/report.ipynb"])
def test_an_edited_file_of_the_site_is_kept(name, project, monkeypatch, capsys):
    monkeypatch.setattr("papermill.execute_notebook", skip_execution)
    project("[first]")
    assert [main(["run"]), main(["run"])] == [0, 0]
    assert not list(Path("reports").rglob("*.bak"))
    path = Path("reports", name)
    edited = path.read_text().replace("Summary", "My summary")
    path.write_text(edited)
    assert main(["run"]) == 1
    assert f"{name} was edited" in capsys.readouterr().err
    assert path.read_text() == edited


def test_runs_on_a_gpu_execute_one_at_a_time(project, monkeypatch):
    monkeypatch.setattr(batch, "check_config", lambda: None)
    monkeypatch.setattr("papermill.execute_notebook", skip_execution)  # which a worker process would not see
    project("[first]\n[second]")
    assert main(["run", "--device", "cuda"]) == 0
    assert not any("RECEIVED a=b" in path.read_text() for path in Path("reports").glob("*.html"))


def test_the_reference_covers_every_library_notebook_and_lists_only_public_names(tmp_path):
    root = get_packaged_root()
    pages = reference._map_sources_to_pages(root)
    assert {path for path in list_notebooks(root) if path.parent.name != "reports"} <= pages.keys()
    assert reference._write_module_page(root / "nbs/core/setup.ipynb", pages, tmp_path)["names"] == ["using"]
    reference._write_module_page(root / "nbs/core/index.ipynb", pages, tmp_path)
    page = (tmp_path / "library/core/index.html").read_text()
    assert 'href="setup.html"' in page
    assert 'href="../../library/podium.css"' in page


@pytest.mark.slow
def test_the_packaged_runs_build_a_site_in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["run"]) == 0
    assert sum(page.read_text().count("<img alt=") for page in Path("reports").glob("*.html")) >= 20


@pytest.mark.slow
def test_kernels_that_start_together_do_not_share_a_socket(project):
    project("".join(f"[run{rows}]\nrows = {rows}\n" for rows in (1, 2)))
    assert main(["run"]) == 0
    findings = [json.loads(Path(f"reports/run{rows}.json").read_text())["findings"] for rows in (1, 2)]
    assert findings == [[" 100"], [" 50"]]
