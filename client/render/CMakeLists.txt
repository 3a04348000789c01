add_library(profd_render STATIC
  calls.c calls_remarks.c canvas.c csv.c csv_report.c csv_stacks.c diff.c doctor.c document.c
  elide.c escape.c fleet.c limits.c numeral.c overview.c period.c processes.c regular_file.c
  render.c source_cache.c text.c
  text/details.c text/findings.c text/flat.c text/graph.c text/header.c text/index.c text/locks.c
  text/moment.c text/notes.c text/parts.c text/paths.c text/stacks.c text/stalls.c text/summaries.c
  text/threads.c text/timeline.c text/trees.c text/waits.c)
target_link_libraries(profd_render PUBLIC profd_profile)
add_subdirectory(html)
