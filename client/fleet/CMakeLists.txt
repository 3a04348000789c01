pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)

add_library(profd_fleet STATIC
  ask_hosts.c ask_profile.c batch.c batch_names.c census.c clickhouse.c conditions.c push.c
  pusher.c question.c row_binary.c schema.c sums.c)
target_link_libraries(profd_fleet
  PUBLIC profd_source profd_summary
  PRIVATE profd_output profd_process profd_remote profd_render PkgConfig::CURL)
