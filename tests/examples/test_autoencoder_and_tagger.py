"""The autoencoder rebuilds digits from two numbers, and the tagger needs both directions."""

import re

import pytest

import nn

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error:fit cannot compile")


def test_the_autoencoder_does_far_better_than_the_mean_image(run_example, tmp_path):
    pytest.importorskip("sklearn")
    printed = run_example("autoencoder", "--epochs", 6)
    error, of_the_mean = map(float, re.findall(r"0\.\d{4}", printed))
    assert error < 0.7 * of_the_mean
    assert (tmp_path / "out/autoencoder.png").stat().st_size > 1000


def test_only_the_tagger_that_reads_both_ways_sees_that_the_old_man_the_boats(
    run_example, tmp_path
):
    try:
        printed = run_example("tagger", "--epochs", 3)
    finally:
        nn.manual_seed(None)
    forwards, both_ways = map(float, re.findall(r"([\d.]+)%", printed))
    assert forwards < 95 and both_ways > 99.5
    lines = printed.splitlines()
    assert "old/noun man/verb" in lines[4] and "old/adjective man/noun sails/verb" in lines[5]
    assert (tmp_path / "out/tagger.png").stat().st_size > 1000
