# Programs to profile. They are built as distributions build theirs, optimised and without frame
# pointers, whatever the flags of the rest of the build.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-O2 -g -fomit-frame-pointer -Wall -Wextra $<$<BOOL:${PROFD_WERROR}>:-Werror>)

# workload(NAME [SOURCES file...] [COMPILE flag...] [LINK flag...]); the source is NAME.c by default.
function(workload name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;COMPILE;LINK")
  if(NOT arg_SOURCES)
    set(arg_SOURCES ${name}.c)
  endif()
  add_executable(workload_${name} ${arg_SOURCES})
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_options(workload_${name} PRIVATE ${arg_COMPILE})
  target_link_options(workload_${name} PRIVATE ${arg_LINK})
endfunction()

workload(spin)
workload(threads)
