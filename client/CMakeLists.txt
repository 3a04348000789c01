add_subdirectory(render)
add_subdirectory(formats)

add_library(profd_client STATIC
  arguments.c baseline.c child.c errors.c input.c instant.c next_commands.c output.c pager.c
  presenter.c private_daemon.c progress.c query.c remote.c sampling.c scope.c source.c
  status_formats.c terminal.c when.c
  runtimes/janitor.c runtimes/java.c runtimes/leftovers.c runtimes/node.c runtimes/runtimes.c
  commands/commands.c commands/diff.c commands/export.c commands/ps.c commands/report.c
  commands/stacks.c commands/status.c commands/top.c)
target_link_libraries(profd_client PUBLIC
  profd_base profd_html profd_render profd_formats profd_summary profd_profile PkgConfig::JANSSON)
add_subdirectory(top)

add_executable(profctl main.c)
target_link_libraries(profctl PRIVATE profd_client)
install(TARGETS profctl RUNTIME DESTINATION bin)
