include(embed.cmake)

# Each folder links only those before it.
add_subdirectory(render)
add_subdirectory(formats)
add_subdirectory(cli)
add_subdirectory(output)
add_subdirectory(process)
add_subdirectory(remote)
add_subdirectory(runtimes)
add_subdirectory(source)
add_subdirectory(query)
add_subdirectory(calls)
add_subdirectory(completion)
add_subdirectory(doctor)
add_subdirectory(status)
add_subdirectory(top)
add_subdirectory(commands)

add_executable(profctl main.c)
target_link_libraries(profctl PRIVATE profd_commands)
install(TARGETS profctl RUNTIME DESTINATION bin)

# Plain profctl links none of these.
add_subdirectory(fleet)
add_subdirectory(serve)
add_subdirectory(network)
