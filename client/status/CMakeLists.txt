add_library(profd_status STATIC formats.c prometheus.c text.c)
target_link_libraries(profd_status PUBLIC profd_profile PRIVATE profd_cli profd_render)
