add_library(profd_output STATIC output.c pager.c presenter.c progress.c terminal.c)
target_link_libraries(profd_output PUBLIC profd_cli profd_render PRIVATE profd_summary)
