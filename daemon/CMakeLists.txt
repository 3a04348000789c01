add_library(profd_needs STATIC needs.c)
target_link_libraries(profd_needs PUBLIC profd_base)

add_subdirectory(profile)
add_subdirectory(summary)
add_subdirectory(capture)
add_subdirectory(store)
add_subdirectory(server)

pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_library(profd_config STATIC config.c)
target_link_libraries(profd_config PUBLIC profd_capture PRIVATE profd_history profd_varlink)

add_executable(profd daemon.c main.c watchdog.c)
target_link_libraries(profd PRIVATE
  profd_config profd_server profd_history profd_fetcher profd_pages PkgConfig::SYSTEMD)
add_dependencies(profd profd-fetch)
install(TARGETS profd RUNTIME DESTINATION bin)
