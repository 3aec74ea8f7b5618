"""Whatever befalls a write, the old golden or the new one is there, whole."""

import errno
import fcntl
import itertools
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_replay.cassette import files, folders
from pytest_replay.cassette.events import Cassette, Commit, Origin, Run
from pytest_replay.cli import prune
from pytest_replay.cli.main import main
from pytest_replay.engine.store.stored import Stored, save_candidate
from pytest_replay.errors import ReplayError
from tests.cli.terminal import COMMAND
from tests.scripts import write_test

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
GOLDEN = Path("cassettes/test_shop/test_refund.jsonl")
WRITING = {"write_bytes", "remove", "draft", "accept", "_delete"}


def cassette(amount, test="test_shop.py::test_refund"):
    return Cassette(test, (Run((Commit(name="refund", fields={"amount": amount, "note": "n" * 20_000}),)),))


def compare(amount=2, name="new"):
    place = GOLDEN.relative_to("cassettes")
    origin = Origin(name, "", files.file_digest(GOLDEN), "diverged")
    return save_candidate(Path(".replay"), place, cassette(amount), GOLDEN, origin)[0]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write(GOLDEN, cassette(1))
    return tmp_path


def forked(action):
    """Starts `action` in a process of its own, and returns a function that waits for its exit status."""
    if not (child := os.fork()):
        status = 70
        try:
            folders._sweep.cache_clear()  # as in a new process
            status = action() or 0
        finally:
            os._exit(status)
    return lambda: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kills(*arguments):
    """Runs the command again and again, killed at each line of our writing in turn, until it gets to the end."""

    def command(steps):
        def trace(frame, event, _):
            if frame.f_code.co_name not in WRITING or "pytest_replay" not in frame.f_code.co_filename:
                return None
            if event == "line" and next(steps, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return trace

        sys.settrace(trace)
        return main(arguments)

    for count in itertools.count():
        if (status := forked(lambda count=count: command(iter(range(count))))()) == 0:
            return
        assert status == -signal.SIGKILL
        yield


def test_a_kill_at_any_line_of_accept_loses_nothing_and_accepting_again_finishes(here):
    stored, seen = compare(), set()
    main(["accept", "--candidate=absent"])  # imports it once for all
    for _ in kills("accept", "--all"):
        is_new = files.read(GOLDEN) == cassette(2)
        assert is_new or (files.read(GOLDEN) == cassette(1) and stored.exists())
        seen.add((is_new, stored.exists(), len(os.listdir(GOLDEN.parent))))
        folders._sweep.cache_clear()
        assert not stored.exists() or main(["accept", "--all"]) == 0
        assert (files.read(GOLDEN), os.listdir(GOLDEN.parent), stored.exists()) == (cassette(2), [GOLDEN.name], False)
        files.write(GOLDEN, cassette(1))
        compare()
    assert seen == {(False, True, 1), (False, True, 2), (True, True, 1), (True, False, 1)}


def test_a_kill_at_any_line_of_prune_leaves_each_file_whole_or_gone(here, monkeypatch):
    Path("test_shop.py").write_text("def test_refund(): ...")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    found = prune.collected("tests", [])
    monkeypatch.setattr(prune, "collected", lambda *_: found)  # collecting once is enough
    gone = {GOLDEN.with_stem(name): cassette(3, f"test_shop.py::{name}") for name in ("test_a", "test_b")}
    seen = set()
    for path, content in gone.items():
        files.write(path, content)
    for _ in kills("prune", "--delete"):
        left = {path: files.read(path) for path in GOLDEN.parent.iterdir()}
        assert left.pop(GOLDEN) == cassette(1) and all(gone[path] == left[path] for path in left)
        seen.add(len(left))
        for path, content in gone.items():
            files.write(path, content)
    assert (seen, os.listdir(GOLDEN.parent)) == ({0, 1, 2}, [GOLDEN.name])


@pytest.mark.parametrize(("moment", "is_new"), [("S_ISREG", False), ("S_ISDIR", True)], ids=["draft", "renamed"])
def test_a_kill_while_recording_leaves_one_whole_golden_and_the_next_write_tidies_up(project, moment, is_new):
    write_test(project)
    project.record()
    project.edit("shop.py", "duplicate", "double")
    killer = f"os.fsync = lambda file: stat.{moment}(os.fstat(file).st_mode) and os.kill(os.getpid(), 9)"
    conftest = project.write("conftest.py", f"import os, stat\n{killer}")
    assert project.pytest("--replay-rerecord").status == -signal.SIGKILL
    conftest.unlink()
    assert len(os.listdir(project.folder / GOLDEN.parent)) == 2 - is_new
    project.pytest().expect("same" if is_new else "stale")
    project.pytest("--replay-rerecord").expect("recorded")
    assert os.listdir(project.folder / GOLDEN.parent) == [GOLDEN.name]


def test_a_recording_that_cannot_be_written_is_an_error_and_the_old_golden_stays(project):
    write_test(project)
    project.record()
    before = (project.folder / GOLDEN).read_bytes()
    project.write(
        "conftest.py",
        """
        import resource, pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_teardown():
            yield
            resource.setrlimit(resource.RLIMIT_FSIZE, (3000, -1))

        def pytest_runtest_logreport():
            resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        """,
    )
    project.pytest("--replay-rerecord").expect("error", f"{GOLDEN}: cannot be written: File too large; the file is as")
    assert ((project.folder / GOLDEN).read_bytes(), os.listdir(project.folder / GOLDEN.parent)) == (
        before,
        [GOLDEN.name],
    )


FULL = "mount -t tmpfs -o size=32k none cassettes && cp -r saved/. cassettes"
READ_ONLY = "mount --bind cassettes cassettes && mount -o remount,bind,ro cassettes"


@pytest.mark.parametrize(
    ("mount", "arguments", "message"),
    [
        (FULL, "accept --all", f"{GOLDEN}: cannot be written: No space left on device; the file is as it was"),
        (READ_ONLY, "accept --all", f"{GOLDEN}: cannot be written: Read-only file system; the file is as it was"),
        (READ_ONLY, "prune --delete", f"{GOLDEN}: cannot be deleted: Read-only file system"),
    ],
    ids=["full", "read-only", "read-only prune"],
)
def test_a_full_or_read_only_disk_is_said_and_nothing_is_lost(here, monkeypatch, mount, arguments, message):
    def in_namespace(script):
        return subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("test_shop.py").write_text("def test_other(): ...")
    stored = compare()
    shutil.copytree("cassettes", "saved")
    if not shutil.which("unshare") or in_namespace(mount).returncode:
        pytest.skip("this user cannot mount in a namespace of its own")
    done = in_namespace(f"{mount} && {shlex.join(COMMAND)} {arguments}; s=$?; cp -r cassettes after; exit $s")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert [files.read(path) for path in Path("after/test_shop").iterdir()] == [cassette(1)] and stored.exists()


@pytest.fixture(params=["flock", "lock file"])
def locking(request, monkeypatch, tmp_path):
    def refuse_folders(descriptor, operation, flock=fcntl.flock):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EBADF, "as NFS answers")
        flock(descriptor, operation)

    if request.param == "lock file":
        monkeypatch.setattr(fcntl, "flock", refuse_folders)
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_a_reader_sees_only_whole_cassettes_while_processes_write_one(here, locking):
    def write(amount):
        for _ in range(15):
            folders._sweep.cache_clear()
            files.write(GOLDEN, cassette(amount))

    writers = [forked(lambda amount=amount: write(amount)) for amount in (2, 3, 4)]
    with ThreadPoolExecutor() as pool:
        statuses = pool.submit(lambda: [wait() for wait in writers])
        while not statuses.done():
            assert files.read(GOLDEN) in map(cassette, (1, 2, 3, 4))
    assert (statuses.result(), os.listdir(GOLDEN.parent)) == ([0, 0, 0], [GOLDEN.name])


def test_of_processes_that_accept_at_once_exactly_one_does(here, locking, monkeypatch):
    def slowly(path, target, replace=Path.replace):
        os.system("sleep 0.05")  # widens the gap between the check and the rename
        return replace(path, target)

    def accept(stored):
        try:
            stored.accept(allow_fewer_runs=False, keep=False)
        except ReplayError as error:
            return 2 if "has changed since it was read" in str(error) else 3

    read = [Stored.read(compare(amount, f"m{amount}")) for amount in range(2, 6)]
    monkeypatch.setattr(Path, "replace", slowly)
    statuses = [wait() for wait in [forked(lambda stored=stored: accept(stored)) for stored in read]]
    assert sorted(statuses) == [0, 2, 2, 2] and files.read(GOLDEN) == cassette(2 + statuses.index(0))
    assert [stored.path.exists() for stored in read] == [bool(status) for status in statuses]


def test_a_lock_that_is_never_let_go_ends_in_an_error(here, monkeypatch):
    monkeypatch.setattr(folders, "_PATIENCE", 0.02)
    with folders.locked(GOLDEN.parent), pytest.raises(ReplayError, match="another process has kept its folder locked"):
        files.write(GOLDEN, cassette(2))


def test_a_link_and_a_mode_outlast_accepting(here):
    target = GOLDEN.rename("elsewhere.jsonl")
    target.chmod(0o640)
    GOLDEN.symlink_to("../../elsewhere.jsonl")
    compare()
    assert main(["accept", "--all"]) == 0
    assert (GOLDEN.is_symlink(), files.read(target), stat.S_IMODE(target.stat().st_mode)) == (True, cassette(2), 0o640)


def test_what_is_not_a_regular_file_is_not_replaced(here):
    os.mkfifo("pipe")
    Path("report.md").symlink_to("pipe")
    with pytest.raises(ReplayError, match="not a regular file"):
        files.write_bytes(Path("report.md"), b"")


def test_the_content_reaches_the_disk_before_the_rename_and_the_folder_after_it(here, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, files.read(GOLDEN))))
    files.write(GOLDEN, cassette(2))
    assert synced == [(GOLDEN.stat().st_ino, cassette(1)), (GOLDEN.parent.stat().st_ino, cassette(2))]


def test_awkward_ids_record_to_distinct_portable_files_and_replay(project):
    accents = [unicodedata.normalize(form, "é") for form in ("NFC", "NFD")]
    ids = ["x" * 400 + "1", "x" * 400 + "2", "a/b", "a\\b", "a_b", "../../up", "Ab", "aB", "ab", "a:b*?", *accents]
    project.ini(
        "python_functions = test con nul COM1",
        "disable_test_id_escaping_and_forfeit_all_rights_to_community_support = 1",
    )
    lines = ["import pytest", "pytestmark = pytest.mark.replay", f"@pytest.mark.parametrize('n', {ids!r})"]
    lines += ["def test_a(n, replay_run): replay_run.commit('c', n=n)"]
    lines += [f"def {name}(replay_run): replay_run.commit('c', n={name!r})" for name in ("con", "nul", "COM1")]
    project.write("test_x.py", "\n".join(lines))
    project.record()
    paths = project.cassettes()
    assert {path.parent for path in paths} == {project.folder / "cassettes/test_x"}
    assert len({path.name.lower() for path in paths}) == len(ids) + 3
    for path in paths:
        assert path.name.isascii() and len(path.name) < 100 and not set(path.name) & set('<>:"/\\|?* ')
        assert path.name.partition(".")[0].upper() not in ("CON", "NUL", "COM1")
        assert files.name_for(files.read(path).test) == path.name
    project.pytest().expect("same")


def test_the_names_that_ids_get_never_change():
    assert [files.portable_name(name) for name in ("test_a[1]", "TestA.test_b", "test_a[é/b]", "con")] == [
        "test_a[1]",
        "TestA.test_b~12971d1d",
        "test_a[_b]~f4649700",
        "_con~c1d864bd",
    ]
