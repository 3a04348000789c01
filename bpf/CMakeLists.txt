find_program(BPF_CLANG NAMES clang REQUIRED)
find_program(BPFTOOL NAMES bpftool PATHS /usr/sbin REQUIRED)
pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET GLOBAL libbpf>=1.1)

# Makes NAME.bpf.o of NAME.bpf.c. Linking through bpftool drops the DWARF and keeps the BTF.
function(bpf_compile name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  list(TRANSFORM LIBBPF_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE libbpf_includes)
  add_custom_command(OUTPUT ${object}
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_x86
            -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
            $<$<BOOL:${PROFD_WERROR}>:-Werror> -I${PROJECT_SOURCE_DIR} ${libbpf_includes}
            -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -MD -MF ${object}.d -MT ${object}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c -o ${object}.full
    COMMAND ${BPFTOOL} gen object ${object} ${object}.full
    DEPENDS ${name}.bpf.c
    DEPFILE ${object}.d
    COMMAND_EXPAND_LISTS
    COMMENT "Building ${name}.bpf.c")
endfunction()

foreach(name profd calls)
  set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/${name}.skel.h)
  bpf_compile(${name})
  add_custom_command(OUTPUT ${skeleton}
    COMMAND ${BPFTOOL} gen skeleton ${name}.bpf.o name ${name}_bpf > ${skeleton}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${skeleton}.new ${skeleton}
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  list(APPEND skeletons ${skeleton})
endforeach()
add_custom_target(profd_skeleton DEPENDS ${skeletons})

add_library(profd_bpf INTERFACE)
add_dependencies(profd_bpf profd_skeleton)
target_include_directories(profd_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(profd_bpf INTERFACE PkgConfig::LIBBPF)
