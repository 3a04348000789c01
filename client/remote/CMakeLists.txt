add_library(profd_remote STATIC private_daemon.c remote.c)
target_link_libraries(profd_remote
  PUBLIC profd_base PkgConfig::JANSSON
  PRIVATE profd_cli profd_json_text)
