add_library(profd_render STATIC
  canvas.c csv.c diff.c doctor.c document.c elide.c escape.c overview.c period.c processes.c render.c source_cache.c
  text.c text_details.c text_findings.c text_graph.c text_flat.c text_trees.c text_header.c text_index.c text_locks.c
  text_notes.c text_parts.c text_paths.c text_stacks.c text_summaries.c text_threads.c
  text_moment.c text_stalls.c text_timeline.c calls.c calls_remarks.c fleet.c)
target_link_libraries(profd_render PUBLIC profd_profile)
add_subdirectory(html)
