add_library(profd_source STATIC fleet_source.c network.c next_commands.c scope.c source.c)
target_link_libraries(profd_source PUBLIC profd_cli profd_formats PRIVATE profd_remote)
