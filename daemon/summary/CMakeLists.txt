add_library(profd_summary STATIC
  curve.c groups.c header.c holders.c options.c places.c processes.c put.c ranking.c report.c
  roster.c start_routine.c subject.c tally.c timeline.c times.c unnamed.c view.c waits.c
  calls/call_account.c calls/calls.c
  diff/change.c diff/diff.c diff/lifetime.c diff/pairing.c
  findings/contention.c findings/cpu_starvation.c findings/deadlock.c findings/findings.c
  findings/gil.c findings/hot_function.c findings/native_python.c findings/phrases.c
  findings/poor_data.c findings/spinning.c findings/stall.c findings/stopped.c findings/suspects.c
  findings/uninterruptible.c findings/unnamed_jit.c
  sections/details.c sections/entries.c sections/flat.c sections/functions.c sections/graph.c
  sections/index.c sections/locks.c sections/modules.c sections/paths.c sections/sections.c
  sections/trees.c
  snapshot/recollection.c snapshot/snapshot.c
  stalls/describe.c stalls/groups.c stalls/path.c stalls/recurrence.c)
target_link_libraries(profd_summary PUBLIC profd_profile)
