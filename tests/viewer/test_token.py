"""Only whoever has the printed address gets anything from `proctor view`."""

import stat
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect
from viewer.scenes import HOSTILE, attempt_address
from viewer.test_server import file_address, get

from proctor.viewer.server import serving
from support.commands import start_proctor, wait_until


def test_every_route_needs_the_token_or_its_cookie(runs):
    run = runs / "hostile"
    turns = attempt_address(run).replace("index.html", "turns-0.js")
    routes = ["", "assets/live.js", attempt_address(run), turns, file_address(run, "logs/page.html", "download")]
    with serving([run]) as url, serving([run]) as other:
        bare, _, token = url.partition("?token=")
        entry = get(url, "grid.html", Sec_Fetch_Mode="navigate")
        assert (entry.status, entry.headers["Location"]) == (303, "/grid.html")
        cookie, *flags = entry.headers["Set-Cookie"].split("; ")
        assert {"HttpOnly", "SameSite=Lax"} <= set(flags)
        assert [get(url, route).status for route in routes] == [200] * 5
        assert [get(bare, route, Cookie=cookie).status for route in routes] == [200] * 5
        for wrong in ("", f"token={token[:-1]}", "token=", "token=%C3%A9%FF", urlsplit(other).query):
            refused = [get(f"{bare}?{wrong}", route, Cookie=cookie[:-1]) for route in [*routes, "nothing"]]
            assert {(reply.status, token in reply.text + str(reply.headers)) for reply in refused} == {(403, False)}


def test_the_browser_is_let_in_by_a_private_file_and_stays_in(runs, browser, tmp_path, monkeypatch):
    (opener := tmp_path / "open").write_text('#!/bin/sh\necho "$@" > opening; mv opening arguments\n')
    opener.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(opener))
    run = runs / "hostile"
    with start_proctor("view", run) as viewer, browser.new_context() as context, serving([runs / "tree"]) as other:
        try:
            bare, _, token = viewer.stdout.readline().strip().partition("?token=")
            wait_until(Path("arguments").exists)
            opened = Path("arguments").read_text().strip()
            file = Path(urlsplit(opened).path)
            assert (token in opened, stat.S_IMODE(file.parent.stat().st_mode)) == (False, 0o700)
            page = context.new_page()
            assert page.goto(bare).status == 403
            page.goto(opened, wait_until="commit")
            expect(page).to_have_url(bare)
            context.new_page().goto(other)  # a second viewer must not take its cookie's place
            page.bring_to_front()
            with page.expect_response(lambda reply: reply.request.resource_type == "fetch") as update:
                page.goto(bare + file_address(run, "logs/page.html", "html"))
            assert update.value.ok
            with page.expect_download() as download:
                page.evaluate(
                    "address => location.assign(address)", bare + file_address(run, "logs/page.html", "download")
                )
            assert Path(download.value.path()).read_text() == f"{HOSTILE}\n"
        finally:
            viewer.terminate()
    assert not file.exists()
