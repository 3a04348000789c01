profd_unit_tests(store profd_store profile_fixture)
target_compile_definitions(unit_store PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# For the benchmark.
add_executable(generate-history tool/generate_history.c)
set_target_properties(generate-history PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(generate-history PRIVATE profd_store)
