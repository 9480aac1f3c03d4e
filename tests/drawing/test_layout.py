"""Pictures that are very large, and systems that lack fonts or libraries."""

import shutil
import struct
import sys
import warnings

import pytest

import autograd_lite as ag
from autograd_lite.drawing import Picture

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems bring their fonts")


def blank(width, height):
    """A picture of this many inches."""
    return Picture(f'digraph {{ pad=0; a [shape=box label="" width={width} height={height}] }}')


@pytest.mark.parametrize(("inches", "pixels"), [((2, 1), (384, 192)), ((500, 1), (32_000, 64))])
def test_a_png_is_as_fine_as_its_size_allows(tmp_path, inches, pixels):
    blank(*inches).save(file := tmp_path / "blank.png")
    assert struct.unpack(">II", file.read_bytes()[16:24]) == pytest.approx(pixels, abs=1)


@pytest.mark.parametrize("inches", [(1000, 1), (1, 1000), (430, 145)])
def test_a_png_too_large_to_read_is_refused(tmp_path, inches):
    with pytest.raises(ValueError, match=r"too large for a legible PNG.*\.svg"):
        blank(*inches).save(tmp_path / "blank.png")
    assert not list(tmp_path.iterdir())


@linux_only
@pytest.mark.parametrize("name", ["graph.png", "graph.pdf"])
def test_with_no_fonts_the_package_is_named(tmp_path, monkeypatch, name):
    (settings := tmp_path / "fonts.conf").write_text("<fontconfig></fontconfig>", "utf-8")
    monkeypatch.setenv("FONTCONFIG_FILE", str(settings))
    with pytest.warns(UserWarning, match="No installed font has .*x.*fonts-dejavu-core"):
        ag.draw(ag.Value(1.0, label="x"), tmp_path / name)


@linux_only
def test_characters_that_a_font_has_draw_in_silence(tmp_path):
    with warnings.catch_warnings(action="error"):
        ag.draw(ag.Value(1.0, label='δ & "w\\"') * 2, tmp_path / "graph.png")


def test_a_missing_system_library_is_named_with_its_package(tmp_path, monkeypatch):
    loader = "libglib-2.0.so.0: cannot open shared object file: No such file or directory"
    (tmp_path / "pygraphviz.py").write_text(f"raise ImportError({loader!r})", "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(ImportError, match=r"libglib-2\.0\.so\.0,.*apt install libglib2\.0-0"):
        blank(1, 1).save(tmp_path / "blank.svg")
