# embed_files(TARGET HEADER NAME=FILE...) compiles each FILE into TARGET as the string NAME, which
# HEADER declares. The build runs this same file as a script, to write the C.
if(CMAKE_SCRIPT_MODE_FILE)
  set(source "#include \"${header}\"\n")
  foreach(name path IN ZIP_LISTS names paths)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
    string(APPEND source "const char ${name}[] = \"${bytes}\";\n")
  endforeach()
  file(WRITE embedded.c "${source}")
  return()
endif()

function(embed_files target header)
  list(TRANSFORM ARGN REPLACE "=.*" "" OUTPUT_VARIABLE names)
  list(TRANSFORM ARGN REPLACE "^[^=]*=(.*)" "\\1" OUTPUT_VARIABLE paths)
  add_custom_command(OUTPUT embedded.c DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_FILE} ${paths} VERBATIM
    COMMAND ${CMAKE_COMMAND} -Dheader=${header} "-Dnames=${names}" "-Dpaths=${paths}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
endfunction()
