add_library(profd_summary STATIC
  groups.c header.c options.c places.c ranking.c report.c start_routine.c subject.c tally.c times.c
  recollection.c roster.c snapshot.c unnamed.c view.c waits.c
  call_account.c calls.c change.c diff.c lifetime.c pairing.c processes.c timeline.c trace.c
  sections.c section_details.c section_functions.c section_graph.c section_index.c
  section_locks.c section_modules.c section_paths.c section_flat.c section_trees.c section_entries.c
  stalls/describe.c stalls/groups.c stalls/path.c stalls/recurrence.c findings/stall.c
  findings/findings.c findings/phrases.c findings/suspects.c
  findings/gil.c findings/native_python.c
  findings/contention.c findings/cpu_starvation.c findings/deadlock.c findings/hot_function.c
  findings/poor_data.c findings/spinning.c findings/stopped.c findings/uninterruptible.c
  findings/unnamed_jit.c)
target_link_libraries(profd_summary PUBLIC profd_profile)
