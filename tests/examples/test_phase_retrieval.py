"""Phase retrieval finds the wave that made the photographs."""

import numpy as np
import pytest

pytest.importorskip("matplotlib")


def test_the_phase_is_recovered_as_far_as_the_noise_allows(run_example, tmp_path):
    assert "off by" in run_example("phase_retrieval")
    assert (tmp_path / "out/phase_retrieval.png").stat().st_size > 1000
    example = run_example.script
    assert np.ptp(np.angle(example.truth)) > 1.9
    assert abs(np.angle(example.found / example.truth)).mean() < 0.02
