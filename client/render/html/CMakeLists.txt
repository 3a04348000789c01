# The scripts share one scope, and start on DOMContentLoaded, so only page.* has to come first.
foreach(kind js css)
  file(GLOB parts CONFIGURE_DEPENDS *.${kind})
  list(PREPEND parts ${CMAKE_CURRENT_SOURCE_DIR}/page.${kind})
  list(REMOVE_DUPLICATES parts)
  add_custom_command(OUTPUT all.${kind} DEPENDS ${parts} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E cat ${parts} > all.${kind})
endforeach()

add_library(profd_html STATIC html.c stack_table.c)
target_link_libraries(profd_html PUBLIC profd_summary)
embed_files(profd_html client/render/html/assets.h
  html_page=${CMAKE_CURRENT_SOURCE_DIR}/page.html
  html_script=${CMAKE_CURRENT_BINARY_DIR}/all.js
  html_style=${CMAKE_CURRENT_BINARY_DIR}/all.css)
