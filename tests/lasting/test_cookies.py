"""Cookies are replayed with stand-in values."""

import pytest

from tests.scripts import write_test
from tests.servers import Raw

LINES = "csrf=canary-csrf-4417; Path=/; Expires=Wed, 01 Jan 2098 00:00:00 GMT\r\nset-cookie: lang=en-GB-1"
CLIENTS = {
    "requests": "s = __import__('requests').Session(); s.get(url); jar = dict(s.cookies)",
    "httpx": "s = __import__('httpx').Client(); s.get(url); jar = dict(s.cookies)",
    "urllib": "import urllib.request as u\np = u.HTTPCookieProcessor(); u.build_opener(p).open(url)\n"
    "jar = {each.name: each.value for each in p.cookiejar}",
    "aiohttp": "import aiohttp, asyncio\nasync def main():\n    async with aiohttp.request('GET', url) as reply:\n"
    "        return {name: each.value for name, each in reply.cookies.items()}\njar = asyncio.run(main())",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_session_cookie(project, api, client):
    api.answer = lambda request: Raw(headers={"set-cookie": LINES})
    post = "__import__('httpx').post(url + '/form', json={'echo': jar['csrf'], 'lang': jar['lang']})"
    write_test(project, "", f"url = os.environ['API']\n{CLIENTS[client]}\n{post}\nagent('Hi')")
    project.record()
    assert api.writes[0].json == {"echo": "canary-csrf-4417", "lang": "en-GB-1"} and "canary" not in project.written()
    project.pytest().expect("same")


def test_a_new_read_with_a_stand_in_is_an_error(project, api):
    api.answer = lambda request: Raw(headers={"set-cookie": LINES})
    read = "s.get(url + os.environ.get('PAGE', '/1'))"
    write_test(project, "", f"url = os.environ['API']\n{CLIENTS['requests']}\n{read}\nagent('Hi')")
    project.record()
    project.env["PAGE"] = "/2"
    project.pytest("--replay-live").expect("error", "for a credential")
