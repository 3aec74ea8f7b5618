"""Which programs of a command need the proxy."""

import pytest

from pytest_replay.intercept.children.commands import needs_of


@pytest.mark.parametrize(
    ("line", "does_without"),
    [
        ("git -C repo rev-parse HEAD 2>/dev/null", True),
        ("LANG=C grep -r 'a > b' . | sort | head -3", True),
        ("cd app && python3 -m tool", True),
        ("node --version", True),
        ("git push", False),
        ("echo hi > file", False),
        ("echo $(curl host)", False),
        ("ls\ncurl host", False),
        ("sed -i s/a/b/ file", False),
        ("find . -delete", False),
        ("git -C 'my repo' status; git branch -a; git remote -v; git config user.name", True),
        ("grep -c '>' app.py", True),
        ("git branch -D main", False),
        ("git config user.name Ana", False),
        ("sh -c 'echo a > b'", False),
        ("python -I tool.py", False),
        ("PYTHONPATH=x python tool.py", False),
        ("python tool.py &", False),
        ("echo 'unclosed", False),
        ("while true; do ls; done", False),
    ],
)
def test_a_shell_line(line, does_without):
    for needs in (needs_of(line, shell=True), needs_of(["/bin/bash", "-lc", line])):
        assert (not needs.programs) == does_without


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("curl -s --noproxy '*' localhost", "curl"),
        (["/usr/bin/curl", "-x", "elsewhere", "localhost"], "curl"),
        ("cd a && no_proxy=* wget localhost", "wget"),
        ("env -i curl localhost", "curl"),
        (["sh", "-c", "true; ssh host reboot"], "ssh"),
        ("curl -X POST localhost | tar -x", None),
        ("echo 'a; ssh b' > notes", None),
        ("cat > notes <<'E'\nssh host\nE", None),
        ("cat <<E > notes\ntext\nE\nssh host", "ssh"),
        (["mkdir", "a; ssh b"], None),
    ],
)
def test_a_program_that_is_sure_to_go_round(command, name):
    assert needs_of(command, shell=isinstance(command, str)).going_round == name
