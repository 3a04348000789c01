pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(profd_formats STATIC
  folded.c folded_export.c folded_import.c formats.c gzip.c saved.c)
target_sources(profd_formats PRIVATE
  cpuprofile.c importing.c json_cursor.c perf_import.c perf_line.c trace_events.c trace_import.c
  lines.c v8_log.c v8_log_native.c)
target_link_libraries(profd_formats PRIVATE profd_jit profd_symbolizer)
target_link_libraries(profd_formats PUBLIC profd_profile PRIVATE profd_html profd_render PkgConfig::ZLIB)

pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. pprof.proto
  DEPENDS pprof.proto)
add_library(profd_pprof_messages STATIC pprof.pb-c.c)
target_include_directories(profd_pprof_messages PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(profd_pprof_messages PUBLIC PkgConfig::PROTOBUF_C)

target_sources(profd_formats PRIVATE
  pprof_export.c pprof_file.c pprof_import.c pprof_values.c speedscope_export.c
  speedscope_import.c)
target_link_libraries(profd_formats PRIVATE profd_pprof_messages)

pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
target_sources(profd_formats PRIVATE
  calls_import.c xray_binary.c xray_map.c xray_sleds.c xray_yaml.c yaml_cursor.c)
target_link_libraries(profd_formats PRIVATE profd_summary PkgConfig::YAML)
