"""The command: what it exports, what it serves, and what it says when it cannot."""

import gzip
import io
import os
import subprocess
import sys
import zipfile
from urllib.request import ProxyHandler, build_opener

import pytest

from autograd_lite.__main__ import main
from autograd_lite.lab import parts
from autograd_lite.lab.programs import course, exercises_in

pytestmark = pytest.mark.xdist_group("lab")

QUESTION = "def check_it(student, rng):\n    return student.answer == 42\n"


@pytest.fixture
def refusal(tmp_path, capsys):
    def refusal(*options):
        assert main(["lab", "--export", str(tmp_path / "site"), *map(str, options)]) == 1
        return capsys.readouterr().err

    return refusal


def test_no_solution_and_no_path_of_this_machine_is_exported(site):
    secrets = [b"dxhat = dout * gamma", os.fsencode(site.parents[2]), os.fsencode(parts.cache())]
    assert secrets[0] in (course() / "6_batch_norm/solution.py").read_bytes()
    for file in (x for x in site.rglob("*") if x.is_file()):
        content = file.read_bytes()
        content = gzip.decompress(content) if file.suffix == ".bin" else content
        assert not any(secret in content for secret in secrets), file


def test_a_teachers_lab_opens_on_their_first_exercise(site):
    assert b'"first": "exercise/1_chain"' in (site / "index.html").read_bytes()


def test_the_browser_gets_bytecode_for_what_it_loads_first(site):
    [package] = site.rglob("package-*.bin")
    names = zipfile.ZipFile(io.BytesIO(gzip.decompress(package.read_bytes()))).namelist()
    assert {"autograd_lite/core/graph.pyc", "nn/__init__.py"} <= set(names)


def test_the_command_serves_the_course_on_the_loopback_address(fetched):
    command = [sys.executable, "-m", "autograd_lite", "lab", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            address = server.stdout.readline().split()[4].rstrip(".")
            assert address.startswith("http://127.0.0.1:")
            get = build_opener(ProxyHandler({})).open
            page = get(address).read()
            assert b"One step of an LSTM" in page and b'"first": "chain"' in page
            assert get(f"{address}lab-files/lab.js").headers["Content-Type"] == "text/javascript"
        finally:
            server.terminate()


def test_a_port_in_use_is_named(other_host, capsys):
    assert main(["lab", "--port", str(other_host.server_port), "--no-browser"]) == 1
    assert f"cannot use port {other_host.server_port}" in capsys.readouterr().err


def test_with_no_network_and_no_cache_the_error_says_what_is_missing(
    tmp_path, monkeypatch, refusal
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    offline = [sys.executable, "-c", "raise SystemExit('npm error code ENOTFOUND')"]
    monkeypatch.setattr(parts, "program", lambda name: offline)
    told = refusal()
    assert "lacks Pyodide" in told and "ENOTFOUND" in told and "network once" in told
    assert not any(parts.cache().iterdir()) and not (tmp_path / "site").exists()


def test_somebody_elses_page_is_not_overwritten(tmp_path, refusal):
    (tmp_path / "site").mkdir()
    (page := tmp_path / "site" / "index.html").write_bytes(b"<h1>My course</h1>")
    assert "would be overwritten" in refusal() and page.read_bytes() == b"<h1>My course</h1>"


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"notes.py": "x = 1"}, "holds no exercise"),
        ({"a.py": "def check_it(student, rng:"}, "Python cannot read"),
        ({"a.py": f"import torch\n{QUESTION}"}, "imports torch, which the lab lacks"),
        ({"a.py": f"import solution\n{QUESTION}", "solution.py": ""}, "never exported"),
    ],
)
def test_exercises_that_could_not_work_are_refused(tmp_path, refusal, files, told):
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    assert told in refusal("--exercises", tmp_path)


def test_a_handout_saved_on_windows_gives_the_same_exercise(tmp_path):
    (tmp_path / "exercise.py").write_text(QUESTION, "utf-8")
    handout = '"""Größe\n\nFind δ.\n"""\n\nanswer = ...\n'
    (tmp_path / "handout.py").write_text(handout, "utf-8-sig", newline="\r\n")
    [found] = exercises_in(tmp_path)
    assert (found.title, found.about, found.text) == ("Größe", "Find δ.", "answer = ...\n")
