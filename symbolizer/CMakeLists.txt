# What both ends of the socket share.
add_library(profd_symbolizer_channel STATIC channel.c error.c unwind_expression.c unwind_table.c)
target_link_libraries(profd_symbolizer_channel PUBLIC profd_base)

# The side that runs in the daemon. It parses no ELF, so it links nothing that could.
add_library(profd_symbolizer STATIC
  broker.c kernel_symbol.c probe_replies.c replies.c search_log.c symbolizer.c target_opener.c
  trust.c worker_process.c)
target_link_libraries(profd_symbolizer PUBLIC profd_symbolizer_channel)
add_dependencies(profd_symbolizer profd-symbolizer)

add_library(profd_pages STATIC pages.c)
target_link_libraries(profd_pages PUBLIC profd_base)

# For the programs that the daemon starts.
pkg_check_modules(LIBCAP REQUIRED IMPORTED_TARGET libcap)
add_library(profd_privileges STATIC privileges.c)
target_link_libraries(profd_privileges PUBLIC profd_base PkgConfig::LIBCAP)

add_subdirectory(jit)
add_subdirectory(worker)
add_subdirectory(fetch)
