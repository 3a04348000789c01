add_library(profd_calls STATIC hold_x86_64.c live.c node.c node_script.c node_table.c)
target_link_libraries(profd_calls
  PUBLIC profd_profile
  PRIVATE profd_cli profd_formats profd_jit profd_output profd_process profd_remote profd_runtimes)
embed_files(profd_calls client/calls/node_script.h
  node_preload_source=${CMAKE_CURRENT_SOURCE_DIR}/node_preload.js)
