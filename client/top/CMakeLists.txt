pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)

add_library(profd_top STATIC
  draw.c draw_table.c feed.c keys.c link.c model.c pen.c question.c screen.c session.c table.c)
target_link_libraries(profd_top
  PUBLIC profd_source
  PRIVATE profd_output profd_query profd_render PkgConfig::NCURSES)
