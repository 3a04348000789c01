# The tests build their own subjects from fixtures/, with whichever tools are installed.
profd_unit_tests(symbolizer profd_symbolizer profd_symbolizer_worker)
target_compile_definitions(unit_symbolizer PRIVATE
  FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
  WORKER="$<TARGET_FILE:profd-symbolizer>"
  SANDBOX_PROBE="$<TARGET_FILE:sandbox_probe>")
add_dependencies(unit_symbolizer sandbox_probe)

add_executable(symbolize tool/symbolize.c)
target_link_libraries(symbolize PRIVATE profd_symbolizer)

add_executable(sandbox_probe tool/sandbox_probe.c)
target_link_libraries(sandbox_probe PRIVATE profd_symbolizer_worker)

set_target_properties(symbolize sandbox_probe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
