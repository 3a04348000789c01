# Small programs, whose bytes are seeds.
set(fixtures ${PROJECT_SOURCE_DIR}/tests/unit/symbolizer/fixtures)
set(subjects ${CMAKE_CURRENT_BINARY_DIR}/subjects)
file(MAKE_DIRECTORY ${subjects})
add_custom_target(fuzz_subjects)

function(fuzz_subject name compiler source)
  add_custom_command(OUTPUT ${subjects}/${name} DEPENDS ${fixtures}/${source}
    COMMAND ${compiler} -nostdlib -O1 -ffile-prefix-map=${fixtures}=. ${ARGN}
            -Wl,-z,noseparate-code,-z,norelro ${fixtures}/${source} -o ${subjects}/${name})
  target_sources(fuzz_subjects PRIVATE ${subjects}/${name})
endfunction()

fuzz_subject(rules gcc rules_x86_64.s -static)
fuzz_subject(exits gcc exits_x86_64.s -shared -Wl,-Bsymbolic)
fuzz_subject(dwarf4 gcc sample.c -shared -fPIC -gdwarf-4)
fuzz_subject(dwarf5 clang sample.c -shared -fPIC -gdwarf-5)
fuzz_subject(debug_frame gcc sample.c -shared -fPIC -g -gz -fno-asynchronous-unwind-tables)
fuzz_subject(xray clang sample.c -shared -fPIC -Xclang -fxray-instrument
  -Xclang -fxray-instruction-threshold -Xclang 1)

add_library(fuzz_support STATIC EXCLUDE_FROM_ALL
  support/fuzz.c support/mutate_sheets.c support/profiles.c support/sample_profile.c
  support/worker.c)
target_link_libraries(fuzz_support PUBLIC profd_base PkgConfig::JANSSON)
target_compile_definitions(fuzz_support PRIVATE
  SAMPLES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/samples" SUBJECTS_DIR="${subjects}")

# A build without libFuzzer knows the targets too, for clang-tidy, but leaves them alone.
add_custom_target(fuzz_targets)

# fuzz_target(NAME LINK library... [WRAP function...]): NAME.c stands in for the functions.
function(fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK;WRAP")
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.c)
  set_target_properties(fuzz_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
  list(TRANSFORM arg_WRAP PREPEND LINKER:--wrap=)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -fuse-ld=lld ${arg_WRAP})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${arg_LINK})
  add_dependencies(fuzz_targets fuzz_${name})
endfunction()

pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
set(for_profiles profile_fixture profd_formats profd_html profd_render)

fuzz_target(binaries LINK profd_symbolizer_worker profd_symbolizer WRAP grants_open)
fuzz_target(fleet LINK ${for_profiles} profd_fleet profd_query WRAP clickhouse_query)
fuzz_target(gopclntab LINK profd_symbolizer_worker)
fuzz_target(importers LINK ${for_profiles})
fuzz_target(jitdump LINK profd_jit)
fuzz_target(perf_map LINK profd_jit)
fuzz_target(replies LINK profd_symbolizer_worker profd_symbolizer WRAP grants_open)
fuzz_target(requests LINK profile_fixture profd_server profd_config
  WRAP history_query history_query_moment history_read_run history_get_capture
       capture_query capture_get_exclusions capture_attach trace_start)
fuzz_target(unwinder LINK profd_capture profd_bpf profd_symbolizer profd_symbolizer_worker
  WRAP spaces_settle_file spaces_start_listing modules_settle_layout modules_intern_opaque
       jits_locate)
fuzz_target(windows LINK ${for_profiles} profd_store PkgConfig::ZSTD)
add_dependencies(fuzz_targets fuzz_subjects)

if(PROFD_FUZZ)
  set_target_properties(fuzz_targets PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_test(NAME unit_fuzz WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/system/isolate /usr/bin/python3 -B -m pytest -q -ra
            -p no:cacheprovider test_fuzz.py)
  set_tests_properties(unit_fuzz PROPERTIES
    LABELS unit TIMEOUT 600 ENVIRONMENT PROFD_BUILD=${PROJECT_BINARY_DIR})
endif()
