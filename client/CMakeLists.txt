add_subdirectory(render)
add_subdirectory(formats)

add_library(profd_client STATIC
  arguments.c baseline.c child.c errors.c fleet_documents.c fleet_source.c input.c instant.c
  interrupts.c network.c next_commands.c output.c pager.c presenter.c private_daemon.c progress.c
  query.c remote.c sampling.c scope.c source.c stall_watch.c terminal.c when.c
  calls/hold_x86_64.c calls/live.c
  commands/calls.c commands/commands.c commands/diff.c commands/export.c commands/overview.c
  commands/ps.c commands/push.c commands/report.c commands/stacks.c commands/status.c commands/top.c
  runtimes/janitor.c runtimes/java.c runtimes/leftovers.c runtimes/node.c runtimes/runtimes.c
  status/formats.c status/prometheus.c status/settings.c)
target_link_libraries(profd_client PUBLIC
  profd_base profd_html profd_render profd_formats profd_summary profd_profile profd_json_text
  PkgConfig::JANSSON)
add_subdirectory(completion)
add_subdirectory(top)
add_subdirectory(doctor)
add_subdirectory(network)
add_subdirectory(fleet)
add_subdirectory(serve)

add_executable(profctl main.c)
target_link_libraries(profctl PRIVATE profd_client)
install(TARGETS profctl RUNTIME DESTINATION bin)

set(preload ${CMAKE_CURRENT_SOURCE_DIR}/calls/node_preload.js)
add_custom_command(OUTPUT node_preload.c DEPENDS calls/node_embed.cmake ${preload} VERBATIM
  COMMAND ${CMAKE_COMMAND} -Dscript=${preload}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/calls/node_embed.cmake)
target_sources(profd_client PRIVATE
  calls/node.c calls/node_script.c calls/node_table.c ${CMAKE_CURRENT_BINARY_DIR}/node_preload.c)
