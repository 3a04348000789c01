add_executable(profctl-network ../main.c table.c)
target_link_libraries(profctl-network PRIVATE profd_commands profd_fleet profd_serve)
set_target_properties(profctl-network PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROFD_LIBEXEC})
install(TARGETS profctl-network RUNTIME DESTINATION ${PROFD_LIBEXEC})
