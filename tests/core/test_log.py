"""What `--verbose` shows is safe to paste into a bug report."""

import logging

from proctor.core.cache import cached


def test_the_log_names_a_cache_once_and_never_the_key_of_its_entry(tmp_path, caplog):
    """The key of a fresh instance's data is a fast hash of public facts and a seed of 31 bits."""
    folder = tmp_path / "concrete-strength" / "d608f86864d8725d"
    with caplog.at_level(logging.DEBUG, "proctor"):
        for _ in range(3):
            cached(folder, lambda partial: None)
    [message] = caplog.messages
    assert "concrete-strength" in message
    assert "d608f86864d8725d" not in message
