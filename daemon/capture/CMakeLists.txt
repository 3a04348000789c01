pkg_check_modules(LIBCAP REQUIRED IMPORTED_TARGET libcap)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(profd_capture STATIC ${sources})
target_link_libraries(profd_capture
  PUBLIC profd_profile
  PRIVATE profd_bpf profd_jit profd_needs profd_symbolizer PkgConfig::LIBCAP)
