"""Takes the pictures in docs/images from one labeled case, in the Slicer application that `SLICER` names.

    python Testing/benchmarks/slicer_pictures.py DATA/glioma/test/BraTS2021_01148
    python Testing/benchmarks/slicer_pictures.py DATA/hippocampus3d/test/OAS1_0220 --age 75

With an age, they are those of the hippocampus and of dementia.
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from slicer_support.desktop import ROOT, Slicer, virtual_screen

from brainrl.imaging.sequences import MASK, SEQUENCES, role_of

WINDOW = "slicer.util.mainWindow()"


def load_case(app, folder):
    paths = {role_of(path.name): str(path) for path in folder.glob("*.nii*")}
    app.run(
        f"reference = slicer.util.loadSegmentation({paths[MASK]!r}); reference.SetDisplayVisibility(False)"
    )
    for name in filter(paths.get, SEQUENCES):
        app.run(f"slicer.util.loadVolume({paths[name]!r})")
    app.open("BrainRLLocalizer")
    app.run("slicer.util.setStatusBarVisible(False)")
    app.run("logic = localizer().logic")


def press(app, button):
    app.click(button)
    app.finish()


def frame_heads(app):
    """Each view shows the whole head, on its slice through the finding."""
    app.run(
        "from brainrl.scene import views\n"
        "slicer.util.resetSliceViews()\n"
        "views.center_views(scene, logic.finding.box.center_ras_mm, pan=False)"
    )


def screenshot(app, width=1280):
    app.xdotool("mousemove", 1, 1)
    picture = app.picture(WINDOW)
    picture.thumbnail((width, width), Image.LANCZOS)
    return picture


def record_search(app, path):
    """A search from the whole brain. Find also starts agents near the answer, with less to watch."""
    app.run(
        "start = scene.AddNewNodeByClass('vtkMRMLMarkupsROINode', 'Whole brain')\n"
        "points = slicer.util.arrayFromModelPoints(logic.run.brain)\n"
        "start.SetCenter((points.min(0) + points.max(0)) / 2); start.SetSize(np.ptp(points, axis=0))\n"
        "logic.removeRun(); logic.choose('Start', start)"
    )
    press(app, "localizer().start.ui.searchButton")
    frame_heads(app)
    frames, count = [], app.ask("logic.replay.browser.GetNumberOfItems()")
    for step in range(count):
        app.run(f"logic.goToStep({step}); logic.finding.roi.SetDisplayVisibility({step == count - 1})")
        frames.append(screenshot(app, 1100))
    palette = frames[count // 4].quantize(255)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=[900, *[350] * (count - 2), 2500], loop=0)


def tumor_pictures(app, out):
    press(app, "localizer().ui.findButton")
    app.run("nodes('Camera')[0].GetCamera().Azimuth(-35); nodes('Camera')[0].GetCamera().Elevation(20)")
    record_search(app, out / "slicer-search.gif")
    app.run("logic.removeRun()")
    press(app, "localizer().ui.findButton")
    app.run("logic.setReference(reference)")
    press(app, "localizer().evaluation.ui.scoreButton")
    press(app, "localizer().outline.ui.outlineButton")
    app.run("nodes('SliceComposite')[1].SetBackgroundVolumeID(logic.volumes['t1ce'].GetID())")
    frame_heads(app)
    screenshot(app).save(out / "slicer-outline.png", optimize=True)
    app.reveal("localizer().review.ui.findingsTable")
    screenshot(app, 1600).save(out / "slicer-review.png", optimize=True)
    app.open("BrainRLClassifier")
    press(app, "classifier().case.ui.classifyButton")
    screenshot(app).save(out / "slicer-classifier.png", optimize=True)


def hippocampus_pictures(app, age, out):
    app.choose("localizer().ui.targetCombo", 1)
    press(app, "localizer().ui.findButton")
    app.run("logic.setReference(reference)")
    press(app, "localizer().outline.ui.outlineButton")
    press(app, "localizer().evaluation.ui.scoreButton")
    frame_heads(app)
    screenshot(app).save(out / "slicer-hippocampus.png", optimize=True)
    app.run("logic.removeOutline(); logic.removeRun()")
    app.open("BrainRLClassifier")
    app.run(f"classifier().logic.classify('dementia', age={age})")
    app.finish()
    screenshot(app).save(out / "slicer-dementia.png", optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--age", type=float)
    parser.add_argument("--out", type=Path, default=ROOT / "docs/images")
    options = parser.parse_args()
    with (
        virtual_screen() as display,
        tempfile.TemporaryDirectory() as home,
        closing(Slicer(display, Path(home))) as app,
    ):
        load_case(app, options.case)
        if options.age:
            hippocampus_pictures(app, options.age, options.out)
        else:
            tumor_pictures(app, options.out)


if __name__ == "__main__":
    main()
