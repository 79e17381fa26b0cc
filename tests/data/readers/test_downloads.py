import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import scipy.io

import jaxgad
from jaxgad.data.readers import downloads
from jaxgad.data.readers.catalogue import DATASETS, Dataset, File


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path.endswith("tree.json"):
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps({"tree": self.server.tree}).encode())
        if self.server.body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(self.server.body) + self.server.withheld)
        self.end_headers()
        return self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked, server.body, server.withheld = [], None, 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("JAXGAD_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("JAXGAD_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture
def toy(small, monkeypatch):
    file = io.BytesIO()
    scipy.io.savemat(file, {"Network": small.neighbours, "Attributes": small.features})
    body = file.getvalue()
    blob = hashlib.sha1(f"blob {len(body)}\0".encode() + body).hexdigest()
    files = (File("Toy.mat", "home", "git blob", blob),)
    monkeypatch.setitem(DATASETS, "toy", Dataset("", "real", files))
    return body


def test_a_name_is_downloaded_once_and_again_if_damaged(mirror, toy):
    mirror.body = toy
    assert [jaxgad.read_graph(name).num_nodes for name in ("toy", "Toy")] == [400, 400]
    assert mirror.asked == ["/toy/Toy.mat"]
    downloads.fetch("toy").write_bytes(toy[:100])
    assert jaxgad.read_graph("toy").num_nodes == 400
    assert len(mirror.asked) == 2


@pytest.mark.parametrize(
    ("spoil", "withheld", "message"),
    [
        (lambda body: body[:-50], 50, "Could not download Toy.mat"),
        (lambda body: body[:-50], 0, "git blob does not match"),
        (lambda body: b"<html>Sign in</html>", 0, "git blob does not match"),
        (lambda body: None, 0, "404"),
    ],
)
def test_a_bad_download_leaves_nothing(mirror, toy, spoil, withheld, message):
    mirror.body, mirror.withheld = spoil(toy), withheld
    with pytest.raises(jaxgad.InputError, match=message):
        jaxgad.read_graph("toy")
    assert not any(downloads.dataset_folder("toy").iterdir())


def test_zipped_files_are_checked_by_their_content(mirror, monkeypatch):
    files = (File("a.csv.zip", "home", "zipped sha256", hashlib.sha256(b"right").hexdigest()),)
    monkeypatch.setitem(DATASETS, "toy", Dataset("", "real", files))

    def serve(content):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("a.csv", content)
        mirror.body = file.getvalue()

    serve("wrong")
    with pytest.raises(jaxgad.InputError, match="sha256 does not match"):
        downloads.fetch("toy")
    serve("right")
    assert downloads.fetch("toy").read_bytes() == mirror.body


def test_figraph_is_checked_against_the_blob_ids_of_its_commit(mirror):
    mirror.body = whole = b"U175010,L000801,Audit\r\nU175011,L000801,Audit\r\n"
    blob = hashlib.sha1(b"blob %d\0" % len(whole) + whole).hexdigest()
    mirror.tree = [{"path": file.expected, "sha": blob} for file in DATASETS["figraph"].files]
    edges = downloads.fetch("figraph") / "edges2019.csv"
    edges.write_bytes(whole[:23])
    assert (downloads.fetch("figraph") / edges.name).read_bytes() == whole
    edges.unlink()
    mirror.body = whole[:23]
    with pytest.raises(jaxgad.InputError, match=r"edges2019\.csv is damaged"):
        downloads.fetch("figraph")
    assert mirror.asked.count("/figraph/tree.json") == 1


def test_the_catalogue_knows_the_real_cora(mirror, data):
    mirror.body = (data / "test" / "cora.mat").read_bytes()
    assert jaxgad.read_graph("cora").num_nodes == 2708


def test_the_command_lists_them_and_explains_manual_ones(mirror, command):
    listing = command("datasets").out
    assert len(DATASETS) == 19 and all(name in listing for name in DATASETS)
    status, _, err = command("score", "dgraph")
    assert status == 2 and "dgraph.xinye.com" in err and "DGraphFin.zip" in err
    assert not mirror.asked
