pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)

target_sources(profd_client PRIVATE
  check_daemon.c check_kernel.c check_privileges.c check_profile.c check_settings.c
  check_sysctls.c doctor.c patient.c ../commands/doctor.c)
target_link_libraries(profd_client PRIVATE profd_needs PkgConfig::ZLIB)
