import os

import pytest

from proctor.core.package_index import uv_index_variables


@pytest.fixture(autouse=True)
def pip_settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "SSL_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://mirror.example/simple\ncert = /etc/company.pem\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))


def test_uv_gets_the_index_and_the_certificate_of_pip():
    variables = uv_index_variables.__wrapped__()
    assert variables["UV_DEFAULT_INDEX"] == "https://mirror.example/simple"
    assert variables["SSL_CERT_FILE"] == "/etc/company.pem"


@pytest.mark.parametrize(("own", "left"), [("UV_INDEX_URL", "UV_DEFAULT_INDEX"), ("SSL_CERT_FILE", "SSL_CERT_FILE")])
def test_the_users_own_settings_of_uv_win(monkeypatch, own, left):
    monkeypatch.setenv(own, "mine")
    assert left not in uv_index_variables.__wrapped__()
