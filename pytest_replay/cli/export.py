"""write goldens as VCR cassettes, which vcrpy replays"""

import argparse
from http.client import responses
from pathlib import Path
from typing import Any

from pytest_replay.cassette import files
from pytest_replay.cassette.events import ModelCall, Response, Run
from pytest_replay.errors import ReplayError
from pytest_replay.formats.wording import plural
from pytest_replay.report.text import safe
from pytest_replay.upstream.playback.order import in_order_asked, requests_of
from pytest_replay.upstream.playback.vcr_matching import cassette_name, vcr_request

_OURS = b"# Written by pytest-replay export\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("golden", type=Path, metavar="GOLDEN", help="a cassette, or a folder of them")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="where the VCR cassettes go")


def run(options: argparse.Namespace) -> int:
    top, planned = options.golden if options.golden.is_dir() else options.golden.parent, dict[Path, Run]()
    for path in [path for path, _ in files.find(top)] if options.golden.is_dir() else [options.golden]:
        cassette, folder = files.read(path), options.out / path.parent.relative_to(top)
        is_a_tests = "::" in cassette.test and files.name_for(cassette.test) == path.name
        stem = cassette_name(cassette.test.partition("::")[2].replace("::", ".")) if is_a_tests else path.stem
        for number, each in enumerate(cassette.runs, 1):
            name = f"{stem}.yaml" if number == 1 else f"{stem}.run{number}.yaml"
            if planned.setdefault(folder / name, each) is not each:
                raise ReplayError(f"{files.shown(path)} would get the same name as another; export it by itself")
    if not planned:
        raise ReplayError(f"{files.shown(options.golden)} holds no cassette")
    for path in filter(Path.exists, planned):
        if not files.read_bytes(path).startswith(_OURS):
            raise ReplayError(f"{files.shown(path)} was not written by an export, so nothing was written; move it away")
    for path, each in planned.items():
        files.write_bytes(path, _OURS + _serialized(each).encode())
    print(safe(f"wrote {plural(len(planned), 'VCR cassette')} in {files.shown(options.out)}"))
    return 0


def _serialized(run: Run) -> str:
    """vcrpy has no way to store a connection that failed."""
    from vcr.serialize import serialize
    from vcr.serializers import yamlserializer

    calls = iter(in_order_asked(run))
    asked = [next(calls) if isinstance(each, ModelCall) else each for each in requests_of(run)]
    asked = [each for each in asked if each.response.status]
    data = {"requests": [*map(vcr_request, asked)], "responses": [_response(each.response) for each in asked]}
    return str(serialize(data, yamlserializer))


def _response(response: Response) -> dict[str, Any]:
    headers = {name: [value] for name, value in response.headers.items()}
    return {
        "status": {"code": response.status, "message": responses.get(response.status, "")},
        "headers": headers | ({"set-cookie": list(response.cookies)} if response.cookies else {}),
        "body": {"string": response.body.content()},
    }
