add_library(profd_commands STATIC
  calls.c commands.c diff.c doctor.c export.c overview.c ps.c push.c report.c serve.c stacks.c
  status.c top.c)
target_link_libraries(profd_commands
  PUBLIC profd_cli
  PRIVATE profd_calls profd_completion profd_doctor profd_html profd_output profd_process
          profd_query profd_status profd_top)
