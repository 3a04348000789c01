add_executable(symbolize tool/symbolize.c)
target_link_libraries(symbolize PRIVATE profd_symbolizer)
set_target_properties(symbolize PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
