pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(profd_formats STATIC
  folded.c folded_export.c folded_import.c formats.c gzip.c saved.c)
target_link_libraries(profd_formats PUBLIC profd_profile PRIVATE profd_html profd_render PkgConfig::ZLIB)
