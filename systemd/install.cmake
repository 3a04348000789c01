# Run by "cmake --install": the files that depend on the prefix.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
string(REGEX REPLACE "/$" "" prefix "${prefix}")

# In a unit, % starts a specifier.
string(REPLACE "%" "%%" PROFD_PREFIX "${prefix}")
foreach(name profd.service profd-fetch.socket profd-fetch@.service profd-serve.service
  profd-push.service)
  set(unit "${prefix}/lib/systemd/system/${name}")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  string(REPLACE "@" "" template "${name}.in")
  configure_file("${PROFD_SYSTEMD_DIR}/${template}" "$ENV{DESTDIR}${unit}" @ONLY
    NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
endforeach()

# The daemon reads /etc/profd.conf whatever its prefix, but only a system-wide installation has any
# business there, and none replaces an operator's settings.
if(prefix MATCHES "^(/usr|/usr/local)?$" AND NOT EXISTS "$ENV{DESTDIR}/etc/profd.conf")
  file(INSTALL "${PROFD_SYSTEMD_DIR}/profd.conf" DESTINATION /etc)
endif()

find_program(scdoc scdoc)
file(GLOB sources "${PROFD_SYSTEMD_DIR}/../docs/man/*.scd")
if(NOT scdoc)
  message(NOTICE "Skipping the man pages: scdoc is missing; install it and run this again")
  set(sources "")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM LAST_ONLY name)
  string(REGEX MATCH "[0-9]$" section "${name}")
  set(directory "${prefix}/share/man/man${section}")
  set(page "$ENV{DESTDIR}${directory}/${name}")
  file(INSTALL DESTINATION "${directory}" TYPE DIRECTORY FILES "")
  message(STATUS "Installing: ${page}")
  execute_process(COMMAND "${scdoc}" INPUT_FILE "${source}" OUTPUT_FILE "${page}"
    COMMAND_ERROR_IS_FATAL ANY)
  file(CHMOD "${page}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${directory}/${name}")
endforeach()
