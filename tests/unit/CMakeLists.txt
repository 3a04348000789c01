pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

# One Criterion program from the C files of the calling folder, linked to the libraries named.
function(profd_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(unit_${name} ${sources})
  set_target_properties(unit_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(unit_${name} PRIVATE profd_base PkgConfig::CRITERION ${ARGN})
  add_test(NAME unit_${name} COMMAND unit_${name})
  set_tests_properties(unit_${name} PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
