"""Settings, addresses and blocked URLs, as pure functions. Nothing here opens a connection."""

import subprocess
import sys
from datetime import date
from ipaddress import IPv4Address, IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.core.errors import ProctorError
from proctor.gateway.network.addresses import Allowed, is_public, normal_host, own_addresses
from proctor.gateway.network.blocklist import Blocklist
from proctor.gateway.network.options import check_keys, choose_network, exposure
from proctor.records.access import Network


def test_like_requests_give_one_network_which_survives_the_plan():
    entries = ["Example.ORG.", "example.org", "*.Bücher.test:8443", "::1", "[::1]:80", "0x7f.1"]
    network = choose_network("allowlist", entries, ["web_search", "papers", "papers"], None)
    assert network.allow == ["*.xn--bcher-kva.test:8443", "127.0.0.1", "[::1]", "[::1]:80", "example.org"]
    assert (network.tools, network.cutoff) == (["papers", "web_search"], date(2024, 12, 31))
    assert Network.model_validate_json(network.model_dump_json()) == network
    assert choose_network("none", [], [], None) == Network()
    assert choose_network("none", [], ["papers"], "2020-02-03").cutoff == date(2020, 2, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("opne", [], [], None), "Did you mean 'open'"),
        (("allowlist", [], [], None), "Add --allow HOST"),
        (("none", ["example.org"], [], None), "Add --network allowlist"),
        (("allowlist", "example.org", [], None), "takes a list"),
        (("none", [], ["paper"], None), "Did you mean 'papers'"),
        (("open", [], [], "2024-01-01"), "Add --tool"),
        (("none", [], ["papers"], "2024-02-30"), "not a date"),
    ],
)
def test_wrong_use_names_the_cure(arguments, words):
    with pytest.raises(ProctorError, match=words):
        choose_network(*arguments)


@pytest.mark.parametrize(
    "entry",
    ["", "*", "*.", "a.*.org", "*.10.0.0.1", "https://a.org", "a.org/x", "a.org:0", "a.org:70000", "a.org:", "a..org",
     "a b", "a.org,b.org", "me@a.org", "10.0.0.0/8", "300.1.1.1", "fe80::1%eth0", "[a.org]", "a" * 64 + ".org"],
)  # fmt: skip
def test_a_malformed_host_is_refused(entry):
    with pytest.raises(ProctorError, match="is not a host"):
        choose_network("allowlist", [entry], [], None)


def test_keys_are_checked_without_being_shown(monkeypatch):
    check_keys(Network(tools=["papers"]))
    network = Network(tools=["web_search"])
    with pytest.raises(ProctorError, match="Set EXA_API_KEY"):
        check_keys(network)
    monkeypatch.setenv("EXA_API_KEY", "hush\nhush")
    with pytest.raises(ProctorError, match="Copy the key again") as error:
        check_keys(network)
    assert "hush" not in str(error.value)
    monkeypatch.setenv("EXA_API_KEY", "hush\n")
    check_keys(network)
    monkeypatch.setenv("EXA_BASE_URL", "exa.test")
    with pytest.raises(ProctorError, match="EXA_BASE_URL is not a URL"):
        check_keys(network)


def test_a_run_says_when_answers_may_be_downloaded():
    wheels, listed = ["data-1.0-py3-none-any.whl"], Network(mode="allowlist", allow=["a.test", "*.b.test"])
    assert exposure(Network(tools=["papers"]), "toy", wheels, ["*x*"]) == []
    assert exposure(Network(mode="open"), "toy", [], ["a.test/x"]) == []
    (sentence,) = exposure(Network(mode="open"), "toy", wheels, ["a.test"])
    assert "'toy' are public in data-1.0-py3-none-any.whl" in sentence
    (sentence,) = exposure(listed, "toy", wheels, ["a.test"])
    assert "(*.b.test) may be a package index" in sentence
    assert exposure(listed, "toy", wheels, ["a.test", "b.test"]) == []


def test_a_run_says_which_rules_the_proxy_cannot_keep():
    network = choose_network("open", [], ["papers"], None)
    patterns, cutoff = exposure(network, "toy", [], ["*2401.00001*", "*/private/*", "*a.org*1*", "b.org/*/x"])
    assert "2 URL patterns without a host" in patterns
    assert "2024-12-31 holds for the research tools, but not for the network" in cutoff


def test_reading_a_plan_loads_no_http_library():
    code = "import sys, proctor.gateway.network.options; print({'aiohttp', 'h11', 'psutil'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("entry", "host", "port", "covered"),
    [
        ("a.test", "a.test", 22, True),
        ("a.test", "www.a.test", 443, False),
        ("a.test:443", "a.test", 80, False),
        ("*.a.test", "x.y.a.test", 443, True),
        ("*.a.test", "a.test", 443, False),
        ("*.a.test", "nota.test", 443, False),
        ("*.a.test", "x.a.test.b.test", 443, False),
    ],
)
def test_what_an_entry_covers(entry, host, port, covered):
    assert Allowed.parse(entry).covers(host, port) is covered


def test_only_an_address_or_localhost_lists_a_private_address():
    assert Allowed.parse("10.1.2.3:80").lists(ip_address("10.1.2.3"), 80)
    assert not Allowed.parse("10.1.2.3:80").lists(ip_address("10.1.2.3"), 81)
    assert not Allowed.parse("a.test").lists(ip_address("10.1.2.3"), 80)
    assert Allowed.parse("localhost").lists(ip_address("::1"), 80)
    assert not Allowed.parse("localhost").lists(ip_address("10.1.2.3"), 80)


@pytest.mark.parametrize(
    "address",
    ["0.0.0.0", "10.0.0.1", "100.100.100.200", "127.9.9.9", "168.63.129.16", "169.254.169.254", "172.31.0.1",
     "192.0.0.192", "192.168.1.1", "198.18.0.1", "224.0.1.1", "240.0.0.1", "255.255.255.255", "::", "::1", "::8.8.8.8",
     "::ffff:0:10.0.0.1", "64:ff9b:1::1", "2001::1", "2001:db8::1", "2002:a00:1::1", "2600::5efe:10.0.0.1", "fc00::1",
     "fd00:ec2::254", "fe80::1", "fec0::1", "ff0e::1"],
)  # fmt: skip
def test_addresses_that_are_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "2606:4700::1111", "64:ff9b::8.8.8.8"])
def test_a_public_address_is_public_unless_it_is_the_hosts_own(address):
    assert is_public(ip_address(address))
    assert not is_public(ip_address(address), {ip_address(address)})


def test_the_hosts_interfaces_are_found():
    assert ip_address("127.0.0.1") in own_addresses()


@given(st.ip_addresses(v=4))
def test_wrapping_or_respelling_an_address_changes_nothing(address):
    for wrapped in (IPv6Address(f"::ffff:{address}"), IPv6Address(f"64:ff9b::{address}")):
        assert is_public(wrapped) == is_public(address)
        assert not is_public(wrapped, {address})
    octal = ".".join(f"0{byte:o}" for byte in address.packed)
    for spelling in (str(int(address)), hex(int(address)), octal, f"[::FFFF:{address}]", f"{address}."):
        assert IPv4Address(normal_host(spelling)) == address


@pytest.mark.parametrize(
    ("entry", "url", "blocked"),
    [
        ("papers.test/abs/24.01", "https://export.papers.test/abs/24.01v2", True),
        ("papers.test/abs/24.01", "https://papers.test/abs/24.02", False),
        ("papers.test/abs/24.01", "https://mypapers.test/abs/24.01", False),
        ("papers.test", "https://papers.test.org/", False),
        ("https://www.code.test/me/", "http://code.test/me", True),
        ("https://www.code.test/me/", "http://code.test/men", False),
        ("code.test/me", "http://code.test/a%2Fb/../me", True),
        ("code.test/me", "http://code.test/me/%2e%2e/you", True),
        ("code.test/me", "http://code.test/you%5C..%5Cme", True),
        ("code.test/me", "http://code.test/%256de", True),
        ("review.test/forum?id=Ab1", "https://review.test/forum?note=7&id=Ab1", True),
        ("review.test/forum?id=Ab1", "https://review.test/forum?id=Cd2", False),
        ("bücher.test", "http://xn--bcher-kva.test/x", True),
        ("http://127.0.0.1:81/x", "http://0x7f000001/x", True),
        ("http://[::1]/x", "http://[0::1]:81/x", True),
        ("*24.01*", "http://any.test/find?q=24%2E01", True),
        ("*.code.test", "http://www.code.test/x", True),
        ("*.code.test", "http://a.code.testing/x", False),
        ("*://code.test/*/answers.csv", "https://code.test/a/b/answers.csv?raw=1", True),
        ("*://code.test/*/answers.csv", "https://code.test/a/b/questions.csv", False),
        ("*", "http://any.test", True),
        ("", "http://any.test", False),
    ],
)
def test_what_an_entry_blocks(entry, url, blocked):
    assert Blocklist([entry]).blocks(url) is blocked


@pytest.mark.parametrize(
    ("entry", "authority", "closed"),
    [
        ("code.test/me/x", "API.code.test.:443", True),
        ("code.test/me/x", "decode.test:443", False),
        ("*code.test/me*", "code.test:443", True),
        ("*mirror.test*24.01*", "mirror.test:443", True),
        ("*mirror.test*24.01*", "other.test:443", False),
        ("*someone*", "someone.pages.test:443", True),
        ("*24.01*", "other.test:443", False),
        ("*/private/*", "other.test:443", False),
        ("*", "other.test:443", True),
    ],
)
def test_which_tunnels_an_entry_closes(entry, authority, closed):
    assert Blocklist([entry]).closes(authority) is closed


words = st.text("abcdxyz019", min_size=1, max_size=6)
hosts = st.lists(words, min_size=1, max_size=2).map(lambda labels: ".".join([*labels, "test"]))
paths = st.lists(words, min_size=1, max_size=4)


@st.composite
def respelt(draw, host, path):
    """Another spelling of the URL, or of one below it."""

    def varied(text):
        return "".join(draw(st.sampled_from([char, char.upper(), f"%{ord(char):02x}"])) for char in text)

    def one_of(*choices):
        return draw(st.sampled_from(choices))

    return (
        one_of("", "http://", "HTTPS://", "https://me:pass@")
        + one_of("", "www.", "a.b.")
        + varied(host)
        + one_of("", ".")
        + one_of("", ":80", ":8443")
        + "".join(one_of("/", "//", "/./", "/up/../", "/up/%2E%2e/") + varied(part) for part in path)
        + one_of("", "/", "/more", "?a=b", "#top")
    )


@given(hosts, paths, st.data())
def test_no_spelling_gets_past_a_block(host, path, data):
    url = data.draw(respelt(host, path))
    for entry in (f"https://{host}/{'/'.join(path)}", host, f"{host}/*{path[-1]}", f"*{host}*{path[0]}*"):
        assert Blocklist([entry]).blocks(url)
        assert Blocklist([entry]).closes(f"{host}:443")


@given(hosts, paths, st.data())
def test_a_block_spares_other_hosts_and_paths(host, path, data):
    blocklist = Blocklist([f"{host}/{'/'.join(path)}"])
    assert not blocklist.blocks(data.draw(respelt(f"q{host}", path)))
    assert not blocklist.blocks(data.draw(respelt(host, ["q", *path])))
    assert not blocklist.closes(f"q{host}:443")


anything = st.text() | st.text("ab.:/*?[]%@#\\2e ")


@given(anything, anything)
def test_any_text_can_be_an_entry_or_a_url(entry, url):
    blocklist = Blocklist([entry])
    answers = blocklist.blocks(url), blocklist.closes(url), blocklist.named_by(url)
    assert set(answers) <= {True, False}
    if entry.strip() and "*" not in entry and "%" not in entry:
        assert blocklist.blocks(entry)
