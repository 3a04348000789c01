pkg_check_modules(LIBCAP REQUIRED IMPORTED_TARGET libcap)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(profd_capture STATIC ${sources})
target_link_libraries(profd_capture
  PUBLIC profd_base profd_profile profd_symbolizer profd_jit profd_bpf
  PRIVATE profd_needs PkgConfig::LIBCAP)
