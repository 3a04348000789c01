# Debian's own interpreter, for which python3-pytest is installed.
find_program(PROFD_PYTHON NAMES python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  cmake_path(GET file STEM name)
  string(REGEX REPLACE "^test_" "system_" name ${name})
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/isolate ${PROFD_PYTHON} -m pytest ${file})
  set_tests_properties(${name} PROPERTIES
    LABELS system TIMEOUT 600 ENVIRONMENT PROFD_BUILD=${PROJECT_BINARY_DIR})
endforeach()

add_subdirectory(../vm ${PROJECT_BINARY_DIR}/tests/vm)
