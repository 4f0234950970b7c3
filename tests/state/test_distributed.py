"""Three real ranks on loopback."""

import pytest

from ..helpers import python


@pytest.mark.parametrize("part", ["checks", pytest.param("laws", marks=pytest.mark.exhaustive)])
def test_three_ranks(tmp_path, part):
    assert python("-m", "tests.state.ranks", tmp_path, part, CUDA_VISIBLE_DEVICES="").stdout.count("passed") == 3
