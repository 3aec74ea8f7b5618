from coder import fix, shell

from pytest_replay import Call, replay


@replay(commits=["files"], reads=[Call(shell, replay=True)])
def test_a_small_fix(tmp_path, replay_run):
    (tmp_path / "sum.py").write_text("def add(a, b):\n    return a - b\n")
    replay_run.watch_files(tmp_path, ignore=["*.log"])
    fix("add(2, 2) should be 4", tmp_path)
    assert "a - b" not in (tmp_path / "sum.py").read_text()
