# The scripts share one scope, and start on DOMContentLoaded, so only page.* has to come first.
foreach(kind js css)
  file(GLOB parts CONFIGURE_DEPENDS *.${kind})
  list(PREPEND parts ${CMAKE_CURRENT_SOURCE_DIR}/page.${kind})
  list(REMOVE_DUPLICATES parts)
  add_custom_command(OUTPUT all.${kind} DEPENDS ${parts} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E cat ${parts} > all.${kind})
endforeach()

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page.html)
set(script ${CMAKE_CURRENT_BINARY_DIR}/all.js)
set(style ${CMAKE_CURRENT_BINARY_DIR}/all.css)
add_custom_command(OUTPUT assets.c DEPENDS embed.cmake ${page} ${script} ${style} VERBATIM
  COMMAND ${CMAKE_COMMAND} -Dpage=${page} -Dscript=${script} -Dstyle=${style}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

add_library(profd_html STATIC html.c stack_table.c ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
target_link_libraries(profd_html PUBLIC profd_summary)
