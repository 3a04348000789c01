# Run by "cmake --install": the files that depend on the prefix.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
string(REGEX REPLACE "/$" "" prefix "${prefix}")

# In a unit, % starts a specifier.
string(REPLACE "%" "%%" PROFD_PATH "${prefix}/bin/profd")
set(unit "${prefix}/lib/systemd/system/profd.service")
message(STATUS "Installing: $ENV{DESTDIR}${unit}")
configure_file("${PROFD_SYSTEMD_DIR}/profd.service.in" "$ENV{DESTDIR}${unit}" @ONLY
  NO_SOURCE_PERMISSIONS)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")

# The daemon reads /etc/profd.conf whatever its prefix, but only a system-wide installation has any
# business there, and none replaces an operator's settings.
if(prefix MATCHES "^(/usr|/usr/local)?$" AND NOT EXISTS "$ENV{DESTDIR}/etc/profd.conf")
  file(INSTALL "${PROFD_SYSTEMD_DIR}/profd.conf" DESTINATION /etc)
endif()
