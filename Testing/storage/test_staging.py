"""Kills, errors and other jobs, at any moment of a write."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from storage.folders import runs, snapshot, write

from brainrl.storage.outputs import results_in
from brainrl.storage.staging import recover, staged_output

# Children of a bare process are killed at the first rename, the second, and so on, each in its own folder.
_KILLED = """
import itertools, os, shutil, signal, sys
from pathlib import Path
sys.path.insert(0, "Testing")
from storage.folders import write
from brainrl.storage.staging import recover

def killed_at(moment, act):
    if not (child := os.fork()):
        left, replace = itertools.count(moment, -1), Path.replace
        Path.replace = lambda *paths: replace(*paths) if next(left) else os.kill(os.getpid(), signal.SIGKILL)
        act()
        os._exit(0)
    return os.waitpid(child, 0)[1] == signal.SIGKILL

start = Path(sys.argv[1])
for moment in itertools.count():
    out = shutil.copytree(start, start.with_name(f"killed-{moment}"))
    if not killed_at(moment, lambda: write(out, "new", "mask", "picture")):
        break
    killed_at(moment // 2, lambda: recover(out))
shutil.rmtree(out)
"""


@pytest.fixture
def start(tmp_path):
    """A next outline has to move one result beside itself and one to `earlier-1`, and to delete a copy."""
    write(tmp_path / "start", "outline", "mask", "picture")
    write(tmp_path / "start", "grade", "table", "picture", kind="grade")
    return tmp_path / "start"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_after_a_kill_at_any_moment_even_of_recovery_all_comes_back(start):
    subprocess.run([sys.executable, "-c", _KILLED, start], cwd=Path(__file__).parents[2], check=True)
    killed = list(start.parent.glob("killed-*"))
    assert len(killed) >= 9 and sum(snapshot(out) != snapshot(start) for out in killed) >= 6
    for number, out in enumerate(killed):
        if (out / "result.json").exists():
            assert results_in(out)[0].kind == "grade" and results_in(out)[0].is_intact
        if number % 2:
            recover(out)
        else:
            with staged_output(out):
                pass
        assert snapshot(out) == snapshot(start)


def test_a_file_that_cannot_be_moved_leaves_all_as_it_was(start, monkeypatch):
    before, replace = snapshot(start), Path.replace
    for moment in range(9):
        left = itertools.count(moment, -1)

        def locked_once(*paths, left=left):
            if not next(left):
                raise PermissionError
            return replace(*paths)

        monkeypatch.setattr(Path, "replace", locked_once)
        with pytest.raises(PermissionError):
            write(start, "new", "mask", "picture")
        assert snapshot(start) == before


def test_a_run_does_not_sweep_away_one_that_is_still_writing(tmp_path):
    with staged_output(tmp_path) as staging:
        (staging / "slow").write_text("slow")
        recover(tmp_path)
        with staged_output(tmp_path) as other:
            (other / "quick").write_text("quick")
    assert runs(tmp_path) == {"slow": "slow", "quick": "quick"}


def test_writing_starts_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    write(tmp_path, "run", "mask")
    assert runs(tmp_path) == {"mask": "run", "result.json": "run"}


@pytest.mark.parametrize("kinds", [("segment",) * 4, ("segment", "grade", "survival", "localize")])
def test_jobs_that_finish_together_all_keep_their_results(tmp_path, kinds):
    together = Barrier(len(kinds))

    def job(out, number):
        together.wait()
        write(out, f"job {number}", "mask", kind=kinds[number])

    for out in (tmp_path / str(attempt) for attempt in range(3)):
        with ThreadPoolExecutor(len(kinds)) as pool:
            list(pool.map(job, [out] * len(kinds), range(len(kinds))))
        results = [runs(path.parent) for path in out.rglob("result.json")]
        assert sorted((one["result.json"], one["mask"]) for one in results) == [
            (f"job {number}",) * 2 for number in range(len(kinds))
        ]
