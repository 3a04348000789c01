add_library(profd_runtimes STATIC janitor.c java.c leftovers.c node.c runtimes.c)
target_link_libraries(profd_runtimes PUBLIC profd_base PRIVATE profd_cli)
