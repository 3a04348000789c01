# Programs to profile. They are built as distributions build theirs, optimised and without frame
# pointers, whatever the flags of the rest of the build.
enable_language(ASM CXX)
find_program(GO NAMES go REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-O2 -g -fomit-frame-pointer -Wall -Wextra $<$<BOOL:${PROFD_WERROR}>:-Werror>)

# With lazy binding, a rare sample would find the loader under a function's first call.
add_link_options(-Wl,-z,now)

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

foreach(name bpf_loop brief call_shapes callback coroutine counted dead_file_system duty
             foreign_holder heir inlines leader_exits library_churn lockstep many_files many_stacks
             mappings mixed_waits named on_request read_file reload replace_library shares spin
             stalling storm thread_exec threads timed_calls timer_cost vdso with_pid)
  workload(${name})
endforeach()

workload(counted_static SOURCES counted.c LINK -static)
workload(exits SOURCES exits_x86_64.c)
workload(generated SOURCES generated_x86_64.c LINK -static)
workload(throwing SOURCES throwing.cpp)

foreach(name last_call prologue signal_handler)
  workload(${name} SOURCES ${name}.c edges_x86_64.S)
endforeach()

# Waits and locks.
foreach(name columns contended deadlock descriptors handover own_waits ping_pong pool primitives
             shared_mutex vfork_parent)
  workload(${name})
endforeach()
workload(primitives_static SOURCES primitives.c LINK -static)
workload(std_mutex SOURCES std_mutex.cpp COMPILE -std=c++17)

# Layouts. With lld and mold, code has a file offset that differs from its address.
workload(callback_static SOURCES callback.c LINK -static)
workload(callback_static_pie SOURCES callback.c LINK -static-pie)
workload(callback_no_pie SOURCES callback.c COMPILE -fno-pie LINK -no-pie)
workload(callback_lld SOURCES callback.c LINK -fuse-ld=lld)
workload(callback_mold SOURCES callback.c LINK -fuse-ld=mold)
workload(spin_static SOURCES spin.c LINK -static)

# The same code at the same addresses as spin, under other names.
workload(twin SOURCES spin.c COMPILE -Dinner=twin_inner -Douter=twin_outer)

workload(big_stack COMPILE -fno-stack-clash-protection)
workload(missing_page COMPILE -fno-stack-clash-protection)
workload(plt SOURCES plt_x86_64.c COMPILE -fcf-protection=none LINK -Wl,-z,lazy)
workload(huge_text COMPILE -fno-pie LINK -no-pie -Wl,-z,max-page-size=0x200000,-z,norelro)
workload(neighbour LINK -rdynamic)
workload(mangled SOURCES mangled.cpp)
workload(cyclic_dwarf SOURCES last_call.c cyclic_dwarf_x86_64.S COMPILE -g0)

# Frame pointers throughout, which lets the kernel walk their stacks.
foreach(name many_stacks prologue)
  workload(${name}_fp SOURCES ${name}.c freestanding_x86_64.S
    COMPILE -fno-omit-frame-pointer -momit-leaf-frame-pointer -fno-stack-protector -fno-pie
    LINK -nostdlib -static)
endforeach()
target_sources(workload_prologue_fp PRIVATE edges_x86_64.S)

foreach(name first second)
  add_library(workload_${name} MODULE plugin.c)
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
  target_compile_definitions(workload_${name} PRIVATE PLUGIN_WORK=${name}_work)
endforeach()

foreach(name recursive spin self_profile)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}_go)
  add_custom_command(OUTPUT ${program}
    COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache
            GOPATH=${CMAKE_CURRENT_BINARY_DIR}/go-path
            ${GO} build -o ${program} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.go
    DEPENDS ${name}.go)
  add_custom_target(workload_${name}_go ALL DEPENDS ${program})
endforeach()
