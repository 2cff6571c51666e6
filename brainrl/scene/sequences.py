"""Sequence nodes, and the browser that steps through them."""

from collections.abc import Iterable

import slicer

from brainrl.scene.nodes import Folder, Node

STEPS_PER_SECOND = 4.0


def add_sequence(folder: Folder, name: str, items: Iterable[Node]) -> Node:
    """Each item is copied as it is yielded, so one node can serve for all."""
    sequence = folder.add("vtkMRMLSequenceNode", name)
    sequence.SetIndexName("step")
    sequence.SetIndexUnit("")
    modifying = sequence.StartModify()
    for step, item in enumerate(items):
        sequence.SetDataNodeAtValue(item, str(step))
    sequence.EndModify(modifying)
    return sequence


def add_browser(folder: Folder, name: str, proxies: list[tuple[Node, Node]]) -> Node:
    """Show each sequence's current item in its proxy node. Starts at the last step."""
    browser = folder.add("vtkMRMLSequenceBrowserNode", name)
    modifying = browser.StartModify()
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
    browser.EndModify(modifying)
    return browser


def at_end(browser: Node) -> bool:
    return browser.GetSelectedItemNumber() == browser.GetNumberOfItems() - 1


def go_to_step(browser: Node, step: int) -> None:
    browser.SetPlaybackActive(False)
    browser.SetSelectedItemNumber(max(0, min(step, browser.GetNumberOfItems() - 1)))


def set_playing(browser: Node, playing: bool) -> None:
    """Playing from the last step starts over."""
    if playing and at_end(browser):
        browser.SetSelectedItemNumber(0)
    browser.SetPlaybackActive(playing)
