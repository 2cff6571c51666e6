cmake_minimum_required(VERSION 3.16.3...3.19.7 FATAL_ERROR)

project(BrainRL)

set(EXTENSION_HOMEPAGE "https://example.org/BrainRL")
set(EXTENSION_CONTRIBUTORS "The BrainRL contributors")
set(EXTENSION_DESCRIPTION "Reinforcement-learning agents that find and outline brain tumors and the hippocampus in MRI, with tools to review, replay and score their searches, run cohorts, and estimate grade, survival and dementia. For research only.")
set(EXTENSION_ICONURL "https://example.org/BrainRL/raw/main/Resources/BrainRL.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/BrainRL/raw/main/docs/images/slicer-review.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Sets SCRIPTS and RESOURCES to the files that match, in subfolders too. The build looks again each time
# it runs, so a new file cannot be left out.
function(brainrl_list_files)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN})
  list(FILTER files EXCLUDE REGEX "(^|/)(__pycache__/|\\.)")
  set(scripts ${files})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER files EXCLUDE REGEX "\\.py$")
  set(SCRIPTS ${scripts} PARENT_SCOPE)
  set(RESOURCES ${files} PARENT_SCOPE)
endfunction()

# The engine and the modules' shared code go beside the modules. Set-up reads its packages from pyproject.toml,
# and their versions from constraints.txt.
brainrl_list_files(brainrl/* BrainRLCommon/*)
ctkMacroCompilePythonScript(
  TARGET_NAME BrainRLEngine
  SCRIPTS "${SCRIPTS}"
  RESOURCES "${RESOURCES};pyproject.toml;constraints.txt;LICENSE"
  DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )

add_subdirectory(BrainRLLocalizer)
add_subdirectory(BrainRLClassifier)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
