# The interface files become string literals, for introspection.
set(literals "#pragma once\n")
foreach(interface io.profd org.varlink.service)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${interface}.varlink)
  file(READ ${interface}.varlink text)
  string(REGEX REPLACE "([\\\"?])" "\\\\\\1" text "${text}")
  string(REPLACE "\n" "\\n" text "${text}")
  string(MAKE_C_IDENTIFIER "INTERFACE_${interface}" macro)
  string(TOUPPER ${macro} macro)
  string(APPEND literals "#define ${macro} \"${text}\"\n")
endforeach()
file(CONFIGURE OUTPUT interfaces.h CONTENT "@literals@" @ONLY)

# The client links this too.
add_library(profd_json_text STATIC json_text.c)
target_link_libraries(profd_json_text PUBLIC profd_base PkgConfig::JANSSON)

# The socket and the protocol, for any table of methods.
add_library(profd_varlink STATIC connection.c listener.c peer.c scheduler.c server.c varlink.c)
target_include_directories(profd_varlink PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(profd_varlink PUBLIC profd_base profd_json_text PkgConfig::JANSSON)

add_library(profd_server STATIC
  methods.c method_calls.c method_lease.c method_processes.c method_query.c method_status.c
  method_stall.c method_windows.c question.c)
target_include_directories(profd_server PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(profd_server
  PUBLIC profd_capture profd_history profd_varlink PRIVATE profd_profile profd_store profd_summary)

install(FILES io.profd.varlink DESTINATION share/profd)
