add_library(profd_cli STATIC arguments.c errors.c instant.c when.c)
target_link_libraries(profd_cli PUBLIC profd_profile PRIVATE profd_render)
