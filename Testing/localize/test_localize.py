"""The shipped model, through the Python job, on synthetic studies."""

import itertools

import numpy as np
import pytest
from orientations import restored
from scipy.spatial.transform import Rotation

from brainrl import jobs
from brainrl.errors import Cancelled, InputError
from brainrl.evaluate.localization import detections_in
from brainrl.imaging.geometry import Box, Grid, Volume, bounds_iou, mask_bounds
from brainrl.imaging.labels import components
from brainrl.imaging.resample import resample
from brainrl.imaging.synthetic.phantom import DEMO_LESION, phantom_study
from brainrl.localize.localizer import load_localizer
from brainrl.localize.views import SearchImage
from brainrl.results import Finding, Start, Step


def iou(box, labels):
    return bounds_iou(labels.grid.bounds_of(box), mask_bounds(labels.array))


@pytest.fixture(scope="module")
def result(phantom):
    return jobs.localize(phantom[0], step_gradcams=True)


def test_it_finds_the_lesion_on_its_side(result, phantom):
    (finding,) = result.findings
    assert iou(finding.box, phantom[1]) > 0.7
    assert finding.confidence > 0.9
    assert result.side(finding.box) == "left"


def test_gradcam_lies_on_the_image_and_on_the_lesion(result, phantom):
    assert result.gradcam.grid.matches(phantom[0]["t1ce"].grid)
    assert phantom[1].array.flat[result.gradcam.array.argmax()] > 0
    for step in result.findings[0].trajectory:
        covered = step.gradcam.grid.box(step.gradcam.grid.bounds)
        assert np.allclose(covered.center_ras_mm, step.box.center_ras_mm)
        assert (covered.size_mm > step.box.size_mm).all()


def test_it_finds_none_or_several():
    assert jobs.localize(phantom_study(1, [])[0]).findings == []
    other = Box.aligned((30, -50, 22), (22, 24, 22))
    findings = jobs.localize(phantom_study(1, [DEMO_LESION, other])[0]).findings
    centers = sorted(finding.box.center_ras_mm.tolist() for finding in findings)
    assert np.allclose(centers, [DEMO_LESION.center_ras_mm, other.center_ras_mm], atol=4)
    assert findings[0].confidence >= findings[1].confidence


@pytest.mark.parametrize("sequences", [("t1ce",), ("flair",), ("t1", "t2")])
def test_any_sequences_will_do(phantom, sequences):
    result = jobs.localize({name: phantom[0][name] for name in sequences})
    assert result.reference == sequences[0]
    assert iou(result.findings[0].box, phantom[1]) > 0.5


def test_storage_order_changes_nothing(result, phantom):
    orders = [((2, 0, 1), (1, 0, 0)), ((1, 0, 2), (1, 1, 0)), ((0, 2, 1), (0, 1, 1)), ((0, 1, 2), (1, 0, 1))]
    volumes = {
        name: restored(volume, *order)
        for (name, volume), order in zip(phantom[0].items(), orders, strict=True)
    }
    other = jobs.localize(volumes)
    assert np.allclose(other.findings[0].box.corners_ras_mm, result.findings[0].box.corners_ras_mm)
    assert np.allclose(other.gradcam.array, restored(result.gradcam, *orders[1]).array, atol=1e-4)


def test_an_oblique_thick_slice_study_answers_in_its_own_space(phantom):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xz", (12, -9), degrees=True).as_matrix() * (-1.4, 1.4, 4)
    affine[:3, 3] = np.array([0, -18, 10]) - affine[:3, :3] @ (60, 75, 22)
    grid = Grid((120, 150, 44), affine)
    result = jobs.localize({name: resample(phantom[0][name], grid) for name in ("t1ce", "flair")})
    box = result.findings[0].box
    assert np.allclose(box.center_ras_mm, DEMO_LESION.center_ras_mm, atol=4)
    assert np.allclose(np.abs(box.axes_ras @ affine[:3, :3]), np.diag(grid.spacing_mm))
    assert result.gradcam.grid.matches(grid)


def test_an_agent_walks_from_the_users_start_by_the_actions_it_reports(phantom):
    start = Box.aligned(DEMO_LESION.center_ras_mm + np.array([12, -14, 8]), (30, 30, 30))
    (finding,) = jobs.localize(phantom[0], starts=[Start(start)]).findings
    steps = finding.trajectory
    assert np.allclose(steps[0].box.corners_ras_mm, start.corners_ras_mm, atol=1)
    assert iou(start, phantom[1]) < 0.25
    assert iou(finding.box, phantom[1]) > 0.7
    assert [step.action == "stop" for step in steps] == [False] * (len(steps) - 1) + [True]
    assert steps[0].action == finding.actions[steps[0].q_values.argmax()]
    for before, after in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        growth = after.box.size_mm.sum() - before.box.size_mm.sum()
        verb = before.action.split(" ")[0] if "zoom" not in before.action else before.action[:-4]
        assert np.sign(growth) == {"move": 0, "extend": 1, "trim": -1, "zoom in": -1, "zoom out": 1}[verb]
    trace = jobs.trace_finding(phantom[0], [DEMO_LESION], finding)
    assert trace["iou"][-1] > trace["iou"][0]
    assert sum(trace["reward"]) > 0


def test_points_search_in_3d_or_on_one_slice_and_healthy_tissue_is_unconvincing(phantom):
    point = Box.aligned(DEMO_LESION.center_ras_mm, (0, 0, 0))
    planes = {"sagittal": 0, "coronal": 1, "axial": 2}
    starts = [
        Start(Box.aligned((30, -50, 22), (0, 0, 0))),
        Start(point),
        *(Start(point, plane) for plane in planes),
    ]
    *on_lesion, healthy = jobs.localize(phantom[0], starts=starts, step_gradcams=True).findings
    assert healthy.confidence < 0.2
    assert (healthy.label, {finding.label for finding in on_lesion}) == ("nothing here", {"lesion"})
    assert {finding.plane for finding in on_lesion} == {None, *planes}
    for finding in on_lesion:
        size = DEMO_LESION.size_mm.copy()
        if finding.plane:
            size[planes[finding.plane]] = 1
            assert (
                finding.box.center_ras_mm[planes[finding.plane]] == point.center_ras_mm[planes[finding.plane]]
            )
        assert np.allclose(finding.box.size_mm, size, rtol=0.2)
        assert finding.confidence > 0.5


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (Start(Box.aligned((500, 0, 0), (0, 0, 0))), "outside the brain"),
        (Start(Box.aligned((0, 0, 0), (-5, 5, 5))), "negative"),
        (Start(Box.aligned((np.nan, 0, 0), (5, 5, 5))), "finite"),
        (Start(DEMO_LESION, "diagonal"), "not a plane"),
    ],
)
def test_a_bad_start_is_refused(phantom, start, cause):
    with pytest.raises(InputError, match=cause):
        jobs.localize({"t1": phantom[0]["t1"]}, starts=[start])


def test_a_cancelled_job_writes_nothing(phantom, tmp_path):
    def cancel(update):
        if update.stage == "evidence":
            raise Cancelled

    with pytest.raises(Cancelled):
        jobs.localize({"t1": phantom[0]["t1"]}, tmp_path / "out", progress=cancel)
    assert not (tmp_path / "out").exists()


def test_scoring_marks_true_duplicate_and_missed(phantom):
    labels = Volume(phantom[1].array.copy(), phantom[1].affine)
    labels.array[125:131, 80:86, 90:96] = 1
    findings = [(Box.aligned(DEMO_LESION.center_ras_mm, (36, 44, 36)), 0.6), (DEMO_LESION, 0.9)]
    scores = jobs.score_study(
        phantom[0], labels, [Finding("lesion", sure, [Step(box, "stop", [])], []) for box, sure in findings]
    )
    assert [one["verdict"] for one in scores["autonomous"]["findings"]] == ["false", "true"]
    found, missed = scores["autonomous"]["lesions"]
    assert (found["verdict"], missed["verdict"]) == ("found", "missed")
    assert np.allclose(missed["center_ras_mm"], labels.grid.to_ras_mm([127.5, 82.5, 92.5]))
    assert scores["oracle_conditioned"]["metrics"]["dominant_regions"]["success_rate"]["value"] > 0.8


def test_a_core_alone_is_no_reference_for_boxes(phantom):
    core = Volume(phantom[1].array * (phantom[1].array != 2), phantom[1].affine)
    with pytest.raises(InputError, match="a core alone"):
        jobs.score_study({"t1ce": phantom[0]["t1ce"]}, core, [])


def test_each_of_a_hundred_lesions_is_found():
    places = itertools.product((-40, -22, 22, 40), range(-60, 21, 20), range(-8, 50, 14))
    volumes, labels = phantom_study(3, [Box.aligned(place, (10, 10, 10)) for place in places])
    lesions = [one.bounds for one in components(labels.array > 0)]
    boxes = np.array([labels.grid.bounds_of(one.box) for one in jobs.localize(volumes).findings])
    assert len(lesions) == 100
    assert sum(bounds_iou(boxes, lesion).max() > 0.2 for lesion in lesions) >= 95


def test_too_many_candidates_are_refused_and_an_evaluation_counts_no_finding():
    evidence = np.zeros((40, 40, 40), np.float32)
    evidence[np.ix_(*[np.arange(40) % 4 < 2] * 3)] = 1
    image = SearchImage.of(np.zeros((40, 40, 40, 4), np.float32), np.ones(evidence.shape, bool), evidence)
    localizer = load_localizer()[0]
    with pytest.raises(InputError, match=r"1000 separate places .* at most 500"):
        localizer.find(image, ("t1",))
    assert detections_in(localizer, image, ("t1",)) == []


def test_neighboring_lesions_keep_a_box_each():
    pair = [Box.aligned((-27, offset, 30), (30, 34, 30)) for offset in (22, -22)]
    findings = jobs.localize(phantom_study(2, pair)[0]).findings
    assert sorted(finding.box.center_ras_mm[1] for finding in findings) == pytest.approx([-22, 22], abs=4)
