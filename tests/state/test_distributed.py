"""Three real ranks on loopback."""

from ..helpers import python


def test_three_ranks(tmp_path):
    assert python("-m", "tests.state.ranks", tmp_path, CUDA_VISIBLE_DEVICES="").stdout.count("passed") == 3
