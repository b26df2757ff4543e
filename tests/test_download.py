"""Kaggle's real client, against a fake server on loopback."""

import builtins
import gzip
import hashlib
import io
import json
import os
import socket
import sys
import threading
import traceback
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from kagglesdk import kaggle_env

from podium.core.errors import PodiumError
from podium.datasets import kaggle as kaggle_module
from podium.workflows.download import download

SECRET = "made-up-secret"
FILES = {f"{table}.csv": f"TransactionID,{table}\n1,2\n".encode() for table in kaggle_module._SHA256}
OUT = Path("data/ieee")


def create_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


class FakeKaggleHandler(BaseHTTPRequestHandler):
    """The API redirects to a signed address in storage, which serves ranges."""

    def respond(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def respond_json(self, status, **fields):
        self.respond(status, json.dumps(fields).encode(), Content_Type="application/json")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self.headers["Authorization"])
        if self.path.endswith("/IntrospectToken"):
            self.respond_json(200, active=self.server.token_is_active, username="someone")
        elif self.server.status != 302:
            self.respond_json(self.server.status, code=self.server.status, message=f"No, {SECRET}")
        else:
            assert body == {"competitionName": "ieee-fraud-detection"}
            self.respond(302, Location=f"/storage/archive.zip?signature={SECRET}")

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        remainder = self.server.archive[start:]
        self.server.truncation_count -= 1
        sent = remainder[:20] if self.server.truncation_count >= 0 else remainder
        self.respond(206 if start else 200, sent, Content_Length=len(remainder), Accept_Ranges="bytes")

    def log_message(self, *_):
        pass


def point_client_at(monkeypatch, port):
    # Every request, the one at import too, takes its address from this table.
    for name in kaggle_env.KaggleEnv:
        monkeypatch.setitem(kaggle_env._env_to_endpoint, name, f"http://127.0.0.1:{port}")


@pytest.fixture(autouse=True)
def kaggle(tmp_path, monkeypatch):
    """The fake server, and a user with a token, an empty home and a client that is not yet imported."""
    for name in list(os.environ):
        if name.startswith(("KAGGLE_", "VERBOSE")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "KAGGLE_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("KAGGLE_API_TOKEN", SECRET)
    monkeypatch.chdir(tmp_path)
    for name in [name for name in sys.modules if name.partition(".")[0] == "kaggle"]:
        del sys.modules[name]
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    checksums = {name.removesuffix(".csv"): hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    monkeypatch.setattr(kaggle_module, "_SHA256", checksums)

    resolve = socket.getaddrinfo

    def resolve_loopback_only(host, *args, **options):
        if host != "127.0.0.1":
            pytest.fail(f"The client no longer takes its address from kaggle_env: it asked for {host}")
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    with HTTPServer(("127.0.0.1", 0), FakeKaggleHandler) as server:
        vars(server).update(
            archive=create_zip(FILES), status=302, token_is_active=True, truncation_count=0, requests=[]
        )
        point_client_at(monkeypatch, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def assert_download_fails(capsys):
    """Check that a download fails with this message, discloses no secret and leaves nothing."""

    def check(message):
        with pytest.raises(PodiumError, match=message) as caught:
            download("ieee")
        assert SECRET not in "".join(traceback.format_exception(caught.value))
        assert capsys.readouterr() == ("Downloading ieee-fraud-detection from Kaggle\n", "")
        assert not OUT.exists()

    return check


def test_only_the_four_tables_arrive_and_the_next_command_is_named(kaggle, capsys):
    kaggle.archive = create_zip(FILES | {"sample_submission.csv": b"1", "../outside.csv": b"2"})
    assert download("ieee") == OUT
    assert read_files(OUT) == FILES
    assert list(OUT.parent.iterdir()) == [OUT]
    assert set(kaggle.requests) == {f"Bearer {SECRET}"}
    assert capsys.readouterr().out.endswith("Next: podium run --all\n")


def test_a_legacy_key_and_another_directory(kaggle, monkeypatch, capsys):
    monkeypatch.delenv("KAGGLE_API_TOKEN")
    Path("kaggle.json").write_text(json.dumps({"username": "a", "key": "b"}))
    assert read_files(download("ieee", "~/elsewhere")) == FILES
    assert kaggle.requests == ["Basic YTpi"]
    assert "link data/ieee to that directory" in capsys.readouterr().out


def test_a_browser_login(kaggle, monkeypatch):
    monkeypatch.delenv("KAGGLE_API_TOKEN")
    login = {"refresh_token": "r", "access_token": "a", "access_token_expiration": "2999-01-01T00:00:00+00:00"}
    Path(".kaggle").mkdir()
    Path(".kaggle/credentials.json").write_text(json.dumps(login))
    assert read_files(download("ieee")) == FILES
    assert kaggle.requests == ["Bearer a"]


def test_right_files_are_not_fetched_again_even_if_compressed(kaggle):
    OUT.mkdir(parents=True)
    for name, content in FILES.items():
        (OUT / f"{name}.gz").write_bytes(gzip.compress(content))
    download("ieee")
    assert not kaggle.requests
    (OUT / "test_identity.csv.gz").unlink()
    before = read_files(OUT)
    assert read_files(download("ieee")) == before | {"test_identity.csv": FILES["test_identity.csv"]}


@pytest.mark.parametrize("name", ["train_identity.csv", "train_identity.csv.gz", "simulated_truth.csv"])
def test_other_data_is_left_alone(kaggle, name):
    OUT.mkdir(parents=True)
    (OUT / name).write_bytes(b"mine")
    with pytest.raises(PodiumError, match="another directory"):
        download("ieee")
    assert read_files(OUT) == {name: b"mine"}
    assert not kaggle.requests


def test_a_file_is_not_a_directory(kaggle):
    Path("notes").write_text("mine")
    with pytest.raises(PodiumError, match="a file, not a directory"):
        download("ieee", "notes")
    assert not kaggle.requests


@pytest.mark.parametrize("in_notebook", [False, True])
def test_no_credentials(kaggle, assert_download_fails, monkeypatch, in_notebook):
    monkeypatch.delenv("KAGGLE_API_TOKEN")
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    if in_notebook:
        monkeypatch.delattr(builtins, "exit")
    assert_download_fails(r"not signed in.*kaggle auth login.*KAGGLE_API_TOKEN")
    assert not sys.stdin.closed
    assert not kaggle.requests


def test_an_expired_token(kaggle, assert_download_fails):
    kaggle.token_is_active = False
    assert_download_fails("rejected your credentials")


def test_a_badly_pasted_token(assert_download_fails, monkeypatch):
    monkeypatch.setenv("KAGGLE_API_TOKEN", f"{SECRET}\n")
    assert_download_fails("holds a line break")


@pytest.mark.parametrize(
    ("status", "message"),
    [(401, "rejected your credentials"), (403, "ieee-fraud-detection/rules"), (404, "does not offer"), (503, "503")],
)
def test_http_errors(kaggle, assert_download_fails, monkeypatch, status, message):
    monkeypatch.setenv("VERBOSE", "1")  # which would have the client print its headers
    kaggle.status = status
    assert_download_fails(message)


def test_no_network(assert_download_fails, monkeypatch):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        point_client_at(monkeypatch, closed_socket.getsockname()[1])
        assert_download_fails("Cannot reach Kaggle")


def test_a_broken_transfer_is_retried(kaggle):
    kaggle.truncation_count = 2
    assert read_files(download("ieee")) == FILES


def test_a_transfer_that_keeps_breaking(kaggle, assert_download_fails):
    kaggle.truncation_count = 99
    assert_download_fails("truncated")


def test_half_an_archive(kaggle, assert_download_fails):
    kaggle.archive = kaggle.archive[:200]
    assert_download_fails("truncated")


def test_one_wrong_checksum_keeps_all_files_out(kaggle, assert_download_fails):
    kaggle.archive = create_zip(FILES | {"test_identity.csv": b"changed"})
    assert_download_fails(r"no test_identity\.csv with the expected SHA-256")


def test_an_archive_without_a_table(kaggle, assert_download_fails):
    kaggle.archive = create_zip({name: content for name, content in FILES.items() if name != "train_identity.csv"})
    assert_download_fails(r"no train_identity\.csv")


@pytest.mark.parametrize(("contest", "message"), [("beeline", "movb/beeline-bigdata"), ("iee", "Did you mean 'ieee'")])
def test_other_contests(contest, message):
    with pytest.raises(PodiumError, match=message):
        download(contest)
