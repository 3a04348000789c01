add_library(profd_process STATIC child.c interrupts.c json_region.c)
target_link_libraries(profd_process PUBLIC profd_base PRIVATE profd_cli PkgConfig::JANSSON)
