"""The jobs that find a target in one study."""

import importlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.study import Study, StudySource
from brainrl.imaging.synthetic.phantom import DEMO_NOTE, demo_study
from brainrl.jobs.study_files import write_findings
from brainrl.localize.slices import is_single_slice
from brainrl.localize.studies import read_for
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.results import Localization, Start
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.storage.files import Folder
from brainrl.storage.staging import staged_output
from brainrl.targets import target_named
from brainrl.targets.target import Target
from brainrl.targets.tumor import TUMOR

if TYPE_CHECKING:
    from brainrl.storage.models import ModelCard


@hides_patient
def localize(
    study: StudySource,
    out: Folder | None = None,
    *,
    target: str = TUMOR.name,
    model: Path | str | None = None,
    starts: Sequence[Start] = (),
    min_confidence: float = 0.5,
    step_gradcams: bool = False,
    keep_prepared: bool = False,
    scene: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Localization:
    """Find the tumors in a study, or another target. If a side lacks its structure, a warning says why.

    Args:
        study: A case folder, or a file or `Volume` for any of t1, t1ce, t2 and flair. For a bilateral
            target, it may be one stripped coronal slice.
        out: Where to write `result.json`, `gradcam.nii.gz`, `preview.png` and `report.html`, if anywhere.
        model: A model folder, in place of the shipped model.
        starts: Search only from these points or boxes. Each gives one finding, which may be `nothing here`.
        min_confidence: Leave out less confident findings.
        step_gradcams: Give every step of every trajectory its Grad-CAM.
        keep_prepared: Return the brain mask and the prepared sequences in `prepared`.
        scene: Also write `scene.mrb`. It needs the `scene` extra.

    Raises:
        InputError: If the study, a start or the model cannot be used.
    """
    loaded, prepared, result = _search(
        target_named(target),
        study,
        model,
        starts,
        min_confidence,
        step_gradcams or scene,
        device=device,
        progress=progress,
    )
    if out is not None:
        write_findings(out, loaded, prepared, result, scene)
    return replace(result, prepared=prepared.volumes()) if keep_prepared else result


def demo(out: Folder, *, scene: bool = False) -> Localization:
    """Search the ICBM152 template for a synthetic lesion, and write the study and the results to `out`."""
    loaded, prepared, result = _search(TUMOR, demo_study(), step_gradcams=scene)
    result = replace(result, warnings=[DEMO_NOTE, *result.warnings])
    # Apart from the result, so that the study stays in place when another job writes to this folder.
    with staged_output(Path(out)) as staging:
        for name, volume in loaded.volumes.items():
            write_volume(volume, staging / f"synthetic_{name}.nii.gz")
    write_findings(out, loaded, prepared, result, scene)
    return result


@falls_back_to_cpu
def _search(
    target: Target,
    study: StudySource,
    model: Path | str | None = None,
    starts: Sequence[Start] = (),
    min_confidence: float = 0.5,
    step_gradcams: bool = False,
    *,
    device: str = "auto",
    progress: Progress = silent,
) -> tuple[Study, PreparedStudy, Localization]:
    stopwatch = Stopwatch(progress)
    loaded, prepared = read_beside_torch(target, study, stopwatch)
    _, card, searched = search(target, prepared, model, device, stopwatch, starts, min_confidence)
    return loaded, prepared, searched.localization(loaded, card, stopwatch, step_gradcams)


def read_beside_torch(
    target: Target, study: StudySource, stopwatch: Stopwatch
) -> tuple[Study, PreparedStudy]:
    """Importing torch takes as long as reading a study, so the two share the time."""
    with ThreadPoolExecutor(1) as pool, stopwatch.stage("prepare"):
        reading = pool.submit(read_for, target, study)
        importlib.import_module("brainrl.localize.findings")
        return reading.result()


def search(
    target: Target,
    study: PreparedStudy,
    model: Path | str | None,
    device: str,
    stopwatch: Stopwatch,
    starts: Sequence[Start] | None,
    min_confidence: float,
) -> tuple[Any, "ModelCard", Any]:
    """The target's model, its card, and its `Search`."""
    if target.bilateral:
        from brainrl.bilateral.findings import search_sides
        from brainrl.bilateral.model import load_bilateral

        network, card = load_bilateral(target, model, is_single_slice(study.grid), device)
        return network, card, search_sides(network, study, stopwatch, starts, min_confidence)
    from brainrl.localize.findings import search_lesions
    from brainrl.localize.localizer import load_localizer

    localizer, card = load_localizer(model, device, target)
    return localizer, card, search_lesions(localizer, card, study, stopwatch, starts, min_confidence)
