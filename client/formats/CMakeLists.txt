pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. pprof.proto
  DEPENDS pprof.proto)
add_library(profd_pprof_messages STATIC pprof.pb-c.c)
target_include_directories(profd_pprof_messages PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(profd_pprof_messages PUBLIC PkgConfig::PROTOBUF_C)

add_library(profd_formats STATIC
  calls_import.c cpuprofile.c export.c folded.c folded_export.c folded_import.c gzip.c import.c
  importing.c json_cursor.c lines.c perf_import.c perf_line.c pprof_export.c pprof_file.c
  pprof_import.c pprof_values.c saved.c speedscope_export.c speedscope_import.c trace_events.c
  trace_import.c unpack.c v8_log.c v8_log_native.c xray_binary.c xray_map.c xray_sleds.c
  xray_yaml.c yaml_cursor.c)
target_link_libraries(profd_formats
  PUBLIC profd_profile
  PRIVATE profd_html profd_jit profd_pprof_messages profd_render profd_summary profd_symbolizer
          PkgConfig::YAML PkgConfig::ZLIB)
