add_library(profd_query STATIC
  baseline.c fleet_documents.c input.c query.c sampling.c stall_watch.c)
target_link_libraries(profd_query
  PUBLIC profd_remote profd_runtimes profd_source profd_summary
  PRIVATE profd_output profd_process profd_render)
