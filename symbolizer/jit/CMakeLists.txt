# No I/O and no ELF, so both the daemon and the client link it.
add_library(profd_jit STATIC code_map.c code_name.c jitdump.c perf_map.c)
target_link_libraries(profd_jit PUBLIC profd_base)
