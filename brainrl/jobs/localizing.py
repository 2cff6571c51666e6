"""The jobs that find tumors in one study."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.preparing.prepare import PreparedStudy, prepare
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.study import Study, StudySource, load_study
from brainrl.imaging.synthetic.phantom import DEMO_NOTE, demo_study
from brainrl.jobs.study_files import write_findings
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.results import Localization, Start
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.storage.files import Folder
from brainrl.storage.staging import staged_output


@hides_patient
def localize(
    study: StudySource,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    starts: Sequence[Start] = (),
    min_confidence: float = 0.5,
    step_gradcams: bool = False,
    keep_prepared: bool = False,
    scene: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Localization:
    """Find the tumors in a study.

    Args:
        study: A case folder, or a file or `Volume` for any of t1, t1ce, t2 and flair.
        out: Where to write `result.json`, `gradcam.nii.gz`, `preview.png` and `report.html`, if anywhere.
        model: A model folder, in place of the shipped model.
        starts: Search only from these points or boxes. Each gives one finding: `lesion`, or `nothing here`.
        min_confidence: Leave out less confident findings.
        step_gradcams: Give every step of every trajectory its Grad-CAM.
        keep_prepared: Return the brain mask and the prepared sequences in `prepared`.
        scene: Also write `scene.mrb`. It needs the `scene` extra.

    Raises:
        InputError: If the study, a start or the model cannot be used.
    """
    loaded, prepared, result = _search(
        study, model, device=device, progress=progress, starts=starts, min_confidence=min_confidence,
        step_gradcams=step_gradcams or scene, keep_prepared=keep_prepared,
    )  # fmt: skip
    if out is not None:
        write_findings(out, loaded, prepared, result, scene)
    return result


def demo(out: Folder, *, scene: bool = False) -> Localization:
    """Search the ICBM152 template for a synthetic lesion, and write the study and the results to `out`."""
    loaded, prepared, result = _search(demo_study(), step_gradcams=scene)
    result = replace(result, warnings=[DEMO_NOTE, *result.warnings])
    # Apart from the result, so that the study stays in place when another job writes to this folder.
    with staged_output(Path(out)) as staging:
        for name, volume in loaded.volumes.items():
            write_volume(volume, staging / f"synthetic_{name}.nii.gz")
    write_findings(out, loaded, prepared, result, scene)
    return result


@falls_back_to_cpu
def _search(
    study: StudySource,
    model: Path | str | None = None,
    *,
    device: str = "auto",
    progress: Progress = silent,
    **options: Any,
) -> tuple[Study, PreparedStudy, Localization]:
    stopwatch = Stopwatch(progress)
    with ThreadPoolExecutor(1) as pool, stopwatch.stage("prepare"):
        # Importing torch takes as long as reading a study, so the two share the time.
        reading = pool.submit(read_and_prepare, study)
        from brainrl.localize.findings import localize_prepared
        from brainrl.localize.localizer import load_localizer

        localizer, card = load_localizer(model, device)
        loaded, prepared = reading.result()
    return loaded, prepared, localize_prepared(localizer, card, loaded, prepared, stopwatch, **options)[0]


def read_and_prepare(source: StudySource) -> tuple[Study, PreparedStudy]:
    study = load_study(source)
    return study, prepare(study)
