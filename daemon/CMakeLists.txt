add_subdirectory(profile)
add_subdirectory(summary)
add_subdirectory(capture)
add_subdirectory(server)
