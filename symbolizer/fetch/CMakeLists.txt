pkg_check_modules(DEBUGINFOD REQUIRED IMPORTED_TARGET libdebuginfod)

# The daemon's side. It links nothing that speaks to a network.
add_library(profd_fetcher STATIC backlog.c cache.c fetcher.c service.c)
target_link_libraries(profd_fetcher PUBLIC profd_base)

add_executable(profd-fetch download.c)
target_link_libraries(profd-fetch PRIVATE profd_privileges PkgConfig::DEBUGINFOD)
set_target_properties(profd-fetch PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROFD_LIBEXEC})
install(TARGETS profd-fetch RUNTIME DESTINATION ${PROFD_LIBEXEC})
