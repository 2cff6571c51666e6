"""Sequence nodes, and the browser that steps through them."""

import sys
from collections.abc import Iterable

import slicer

from brainrl.scene.nodes import MAIN_NODE, Folder, Node, NodeGroup

STEPS_PER_SECOND = 4.0


def add_sequence(folder: Folder, name: str, items: Iterable[Node]) -> Node:
    """Each item is copied as it is yielded, so one node can serve for all."""
    sequence = folder.add("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("step")
    sequence.SetIndexUnit("")
    with slicer.util.NodeModify(sequence):
        for step, item in enumerate(items):
            sequence.SetDataNodeAtValue(item, str(step))
    return sequence


def add_browser(folder: Folder, name: str, proxies: list[tuple[Node, Node]]) -> Node:
    """Show each sequence's current item in its proxy node. Starts at the last step."""
    browser = folder.add("vtkMRMLSequenceBrowserNode", name)
    with slicer.util.NodeModify(browser):
        browser.SetAndObserveMasterSequenceNodeID(proxies[0][0].GetID())
        for sequence, _ in proxies[1:]:
            browser.AddSynchronizedSequenceNodeID(sequence.GetID())
        for sequence, proxy in proxies:
            browser.AddProxyNode(proxy, sequence, False)
        browser.SetPlaybackRateFps(STEPS_PER_SECOND)
        browser.SetPlaybackItemSkippingEnabled(False)
        browser.SetPlaybackLooped(False)
        browser.SetIndexDisplayMode(slicer.vtkMRMLSequenceBrowserNode.IndexDisplayAsIndex)
        browser.SetSelectedItemNumber(browser.GetNumberOfItems() - 1)
    return browser


class Playback(NodeGroup):
    """Steps through a browser's items."""

    browser = MAIN_NODE

    @property
    def step(self) -> int:
        return self.browser.GetSelectedItemNumber()

    @property
    def count(self) -> int:
        return self.browser.GetNumberOfItems()

    @property
    def at_end(self) -> bool:
        return self.step == self.count - 1

    def go_to(self, step: int = sys.maxsize) -> None:
        """By default, to the last."""
        self.browser.SetPlaybackActive(False)
        self.browser.SetSelectedItemNumber(max(0, min(step, self.count - 1)))

    def play(self, playing: bool) -> None:
        """Playing from the last step starts over."""
        if playing and self.at_end:
            self.browser.SetSelectedItemNumber(0)
        self.browser.SetPlaybackActive(playing)
