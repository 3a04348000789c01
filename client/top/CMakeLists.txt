pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)

target_sources(profd_client PRIVATE
  draw.c draw_table.c feed.c keys.c link.c model.c pen.c question.c screen.c session.c table.c)
target_link_libraries(profd_client PRIVATE PkgConfig::NCURSES)
