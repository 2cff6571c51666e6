"""Draws the pictures in docs/images from one labeled case.

    python Testing/benchmarks/slicer_pictures.py DATA/glioma/test/BraTS2021_01148
    python Testing/benchmarks/slicer_pictures.py DATA/hippocampus3d/test/OAS1_0220 --age 75

With an age, they are those of the hippocampus and of dementia.
The slices come from Slicer's displayable managers. The panel is the real widget code on the tests' Qt.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import slicer
from PIL import Image, ImageDraw, ImageFont, ImageQt

sys.path.insert(0, str(Path(__file__).parents[1]))

from slicer_support.application import ROOT, load_case, running_desktop
from slicer_support.driving import reveal, settle
from slicer_support.rendering import SliceView
from slicer_support.samples import add_roi, world_bounds

from brainrl.imaging.geometry import mask_bounds
from brainrl.scene import views
from brainrl.scene.nodes import remove_with_folder
from brainrl.scene.volumes import read_volume

VIEW_PIXELS, FIELD_MM, PANEL_WIDTH = 440, 205, 470
FONT = ImageFont.load_default(18)


def slice_picture(view):
    """With the patient's directions at its edges, read from the view's own matrix."""
    picture = Image.fromarray(view.picture())
    to_ras = slicer.util.arrayFromVTKMatrix(view.node.GetXYToRAS())[:3]
    edges = {(12, VIEW_PIXELS / 2): -to_ras[:, 0], (VIEW_PIXELS - 12, VIEW_PIXELS / 2): to_ras[:, 0]}
    for position, direction in edges.items():
        axis = np.abs(direction).argmax()
        letter = ("RAS" if direction[axis] > 0 else "LPI")[axis]
        ImageDraw.Draw(picture).text(position, letter, "white", FONT, "mm")
    ImageDraw.Draw(picture).rectangle((0, 0, VIEW_PIXELS - 1, VIEW_PIXELS - 1), outline="#303030")
    return picture


def panel_picture(panel, inside):
    reveal(inside)
    panel.parent.resize(PANEL_WIDTH, panel.parent.layout().totalHeightForWidth(PANEL_WIDTH))
    settle()
    return ImageQt.fromqpixmap(panel.parent.native.grab()).convert("RGB")


def beside(panel, slices, columns=2):
    """The panel on the left, and the slices in two rows, as in Slicer's four-up layout."""
    height = max(panel.height, 2 * VIEW_PIXELS)
    page = Image.new("RGB", (panel.width + columns * VIEW_PIXELS, height))
    page.paste(panel.getpixel((1, 1)), (0, 0, panel.width, height))
    page.paste(panel)
    for number, picture in enumerate(slices):
        top = (height - 2 * VIEW_PIXELS) // 2 + number // columns * VIEW_PIXELS
        page.paste(picture, (panel.width + number % columns * VIEW_PIXELS, top))
    return page


def four_up(logic, slice_views):
    """Three planes of FLAIR, and the axial contrast T1."""
    views.show_image(logic.volumes["t1ce"], [])
    contrast = slice_picture(slice_views[0])
    views.show_image(logic.volumes["flair"], [])
    axial, *others = map(slice_picture, slice_views)
    return [axial, contrast, *others]


def animation(logic, slice_views):
    """A search from the whole brain. Find tumors also starts agents near the answer, with less to watch."""
    flair = read_volume(logic.volumes["flair"])
    (finding,) = logic.searchFrom(add_roi(flair.grid.box(mask_bounds(flair.array > 0)))).wait()
    frame_whole_head(logic, slice_views)
    for other in logic.findings:
        other.roi.SetDisplayVisibility(False)
    steps, frames = finding.search().trajectory, []
    for number, step in enumerate(steps):
        logic.goToStep(number)
        finding.roi.SetDisplayVisibility(number == len(steps) - 1)
        frame = Image.new("RGB", (3 * VIEW_PIXELS, VIEW_PIXELS))
        for column, view in enumerate(slice_views):
            frame.paste(slice_picture(view), (column * VIEW_PIXELS, 0))
        ImageDraw.Draw(frame).text(
            (10, 8), f"Step {number}: {step.action}", "white", FONT, stroke_width=2, stroke_fill="black"
        )
        frames.append(frame.resize((900, 300), Image.LANCZOS).quantize(256, dither=Image.Dither.NONE))
    remove_with_folder(finding.roi)
    logic.selectNext()
    return frames


def frame_whole_head(logic, slice_views):
    point = logic.finding.box.center_ras_mm
    for view in slice_views:
        view.node.SetFieldOfView(FIELD_MM, FIELD_MM, 1)
    views.center_views(slicer.mrmlScene, logic.run.to_world(logic.run.record["midline_mm"]))
    views.center_views(slicer.mrmlScene, point, pan=False)


def save_small(picture, path):
    picture.thumbnail((800, 700), Image.LANCZOS)
    picture.save(path, optimize=True)


def hippocampus_pictures(desktop, slice_views, case, age, out):
    panel, reference = desktop.open("BrainRLLocalizer"), load_case(case)
    logic, coronal = panel.logic, slice_views[1]
    logic.localize(target="hippocampus").wait()
    frame_whole_head(logic, slice_views)
    searched = slice_picture(coronal)
    logic.score(reference).wait()
    logic.outline().wait()
    frame_whole_head(logic, slice_views)
    axial, outlined, sagittal = map(slice_picture, slice_views)
    picture = beside(
        panel_picture(panel, panel.evaluation.ui.scoreButton), [searched, outlined, axial, sagittal]
    )
    save_small(picture, out / "slicer-hippocampus.png")

    logic.removeOutline()
    logic.removeRun()
    classifier = desktop.open("BrainRLClassifier")
    classifier.logic.classify("dementia", age=age).wait()
    views.center_views(slicer.mrmlScene, world_bounds(classifier.logic.estimate.image).mean(axis=0))
    explained = slice_picture(coronal)
    classifier.logic.showSlice(gradcam=False)
    plain = slice_picture(coronal)
    classifier.logic.showSlice(gradcam=True)
    picture = beside(
        panel_picture(classifier, classifier.result.ui.sliceButton), [plain, explained], columns=1
    )
    save_small(picture, out / "slicer-dementia.png")


def tumor_pictures(desktop, slice_views, case, out):
    panel, reference = desktop.open("BrainRLLocalizer"), load_case(case)
    logic = panel.logic
    logic.localize().wait()
    frame_whole_head(logic, slice_views)
    picture = beside(panel_picture(panel, panel.review.ui.findingsTable), four_up(logic, slice_views))
    picture.save(out / "slicer-review.png", optimize=True)
    first, *rest = animation(logic, slice_views)
    durations = [900, *[300] * (len(rest) - 1), 2500][: 1 + len(rest)]
    first.save(out / "slicer-search.gif", save_all=True, append_images=rest, duration=durations, loop=0)

    logic.score(reference).wait()
    logic.outline().wait()
    frame_whole_head(logic, slice_views)
    picture = beside(panel_picture(panel, panel.evaluation.ui.scoreButton), four_up(logic, slice_views))
    picture.save(out / "slicer-evaluate.png", optimize=True)

    classifier = desktop.open("BrainRLClassifier")
    classifier.logic.classify("grade").wait()
    picture = panel_picture(classifier, classifier.result.ui.measureButton)
    picture.save(out / "slicer-classifier.png", optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--age", type=float)
    parser.add_argument("--out", type=Path, default=ROOT / "docs/images")
    options = parser.parse_args()
    with running_desktop() as desktop:
        slice_views = [
            SliceView(desktop.standalone, name, (VIEW_PIXELS,) * 2) for name in desktop.standalone.slices
        ]
        if options.age:
            hippocampus_pictures(desktop, slice_views, options.case, options.age, options.out)
        else:
            tumor_pictures(desktop, slice_views, options.case, options.out)
        for view in slice_views:
            view.close()


if __name__ == "__main__":
    main()
