"""For the modules that do not import `brainrl.storage` yet."""

from brainrl.storage.outputs import is_own_output as is_own_output
