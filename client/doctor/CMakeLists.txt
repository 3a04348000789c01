pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(profd_doctor STATIC
  check_daemon.c check_kernel.c check_privileges.c check_profile.c check_settings.c
  check_sysctls.c doctor.c patient.c)
target_link_libraries(profd_doctor
  PUBLIC profd_base PkgConfig::JANSSON
  PRIVATE profd_cli profd_needs profd_remote profd_render profd_summary PkgConfig::ZLIB)
