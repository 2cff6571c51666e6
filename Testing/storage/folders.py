"""Small stand-ins for the jobs' outputs."""

import json

from brainrl.storage.staging import staged_output


def write(out, run, *names, kind="segment", study=1, inputs=()):
    with staged_output(out, inputs) as staging:
        for name in names:
            (staging / name).write_text(f"{name} of {run}")
        result = {"kind": kind, "run": run, "image_checksums": {"t1": study}}
        (staging / "result.json").write_text(json.dumps(result))


def runs(out):
    """Which run wrote each file."""

    def run_of(path):
        text = path.read_text()
        return json.loads(text)["run"] if path.name == "result.json" else text.rpartition(" of ")[2]

    return {path.relative_to(out).as_posix(): run_of(path) for path in out.rglob("*") if path.is_file()}


def snapshot(out):
    return {path.relative_to(out).as_posix(): path.is_file() and path.read_bytes() for path in out.rglob("*")}
