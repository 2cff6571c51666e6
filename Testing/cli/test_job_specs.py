"""The table of jobs against the functions, the commands and `run_cohort`."""

import csv
import inspect

import pytest

from brainrl import cli, jobs
from brainrl.imaging.study import load_study
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.jobs.specs import JOBS, JobSpec, all_specs
from brainrl.jobs.study_files import result_folder
from brainrl.measure.results import Measurements
from brainrl.stored_results import read_result

SPECS = all_specs()
_PARAMETERS = {
    "starts": "point",
    "boxes": "box",
    "mask_pattern": "mask",
    "columns": "age_column",
    "case": "image",
}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_the_function_and_the_command_take_a_jobs_options(spec):
    for_study = {*spec.models, *spec.options, *spec.study_options}
    assert for_study <= set(inspect.signature(spec.load()).parameters)
    commands = cli.all_commands().commands
    command = (commands | commands["classify"].commands)[spec.name.partition("_")[0]]
    wanted = {_PARAMETERS.get(option, option) for option in for_study | spec.cohort_options}
    assert wanted <= {parameter.name for parameter in command.params}


def test_a_command_refuses_what_its_job_cannot_do_before_it_reads_a_study(tmp_path, brainrl_command):
    (tmp_path / "preview.png").mkdir()
    for arguments, cause in [
        (["--target", "hippocampus", "--box", "1,2,3,4,5,6"], "--box is not an option of segment --target"),
        ([], "preview.png: a folder of this name is in the way"),
    ]:
        status, _, errors = brainrl_command("segment", "--t1", "absent.nii", *arguments, "--out", tmp_path)
        assert (status, cause in errors) == (2, True), errors


def count_bright(study, out=None, *, above=0.0, progress=None):
    loaded = load_study(study)
    figures = {"bright_voxels": int((loaded.reference.array > above).sum())}
    result = Measurements(task="bright", figures=figures, inputs=loaded.inputs, warnings=loaded.warnings)
    if out:
        with result_folder(out, loaded, result):
            pass
    return result


def test_a_new_job_is_one_function_and_one_spec(tmp_path, monkeypatch, save_case, brainrl_command):
    spec = JobSpec(
        name="bright",
        function=f"{__name__}:count_bright",
        about="Count the bright voxels.",
        own_options={"above": (float, "What counts as bright.")},
    )
    monkeypatch.setitem(JOBS, spec.name, spec)
    volumes, data = phantom_study(0, sequences=["flair"], spacing_mm=4)[0], tmp_path / "data"
    case, _ = (save_case(data / name, volumes) for name in "AB")
    count = int((volumes["flair"].array > 0).sum())

    status, printed, _ = brainrl_command("bright", case, "--out", tmp_path / "one")
    assert (status, printed.splitlines()[0]) == (0, f"bright_voxels: {count}")
    assert read_result(tmp_path / "one").figures == {"bright_voxels": count}
    assert f"<td>Bright voxels</td><td>{count}</td>" in jobs.report(tmp_path / "one").read_text()

    for skipped in ("", ", 2 of them by an earlier run"):
        printed = brainrl_command("bright", data, "--above", "1e9", "--out", tmp_path / "many")[1]
        assert printed.splitlines()[0] == f"2 of 2 cases done{skipped}"
    with (tmp_path / "many/summary.csv").open(newline="") as file:
        assert [row["bright_voxels"] for row in csv.DictReader(file)] == ["0", "0"]
    assert 'href="./A/report.html"' in (tmp_path / "many/report.html").read_text()

    assert jobs.bright(case).kind == "bright"  # As Slicer's worker finds a job.
