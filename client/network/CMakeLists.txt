pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)

# All that plain profctl must not link. Other folders add their sources to it.
add_library(profd_network STATIC)
target_link_libraries(profd_network PUBLIC profd_client PkgConfig::CURL PkgConfig::MICROHTTPD)

add_executable(profctl-network ../main.c table.c)
target_link_libraries(profctl-network PRIVATE profd_network)
set_target_properties(profctl-network PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROFD_LIBEXEC})
install(TARGETS profctl-network RUNTIME DESTINATION ${PROFD_LIBEXEC})
