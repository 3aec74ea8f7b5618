import pytest
import scripted

SCRIPTS = {
    name: [("shell", {"command": command}) for command in commands]
    for name, commands in {
        "scripted-steady": ["ls", "cat sum.py", "sed -i.old s/-/+/ sum.py && rm sum.py.old"],
        "scripted-terse": [r"printf 'def add(a, b):\n    return a + b\n' > sum.py"],
        "scripted-careless": [r"printf 'def add(a, b):\n    return 4\n' > sum.py"],
    }.items()
}


@pytest.fixture(scope="session", autouse=True)
def scripted_provider():
    with scripted.provider(SCRIPTS):
        yield
