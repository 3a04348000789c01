add_library(profd_summary STATIC
  groups.c header.c options.c places.c ranking.c report.c start_routine.c subject.c tally.c times.c
  unnamed.c view.c
  sections.c section_details.c section_functions.c section_graph.c section_index.c
  section_modules.c section_paths.c)
target_link_libraries(profd_summary PUBLIC profd_profile)
