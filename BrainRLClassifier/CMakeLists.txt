set(MODULE_NAME BrainRLClassifier)

brainrl_list_files(${MODULE_NAME}Lib/* Resources/*)
slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_NAME}.py ${SCRIPTS}
  RESOURCES ${RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
