add_subdirectory(render)
add_subdirectory(formats)
