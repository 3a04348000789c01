pkg_check_modules(WORKER_LIBRARIES REQUIRED IMPORTED_TARGET
  libelf libdw>=0.188 libdeflate zlib libzstd liblzma libseccomp)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(CAPSTONE_LIBRARY NAMES libcapstone.a capstone REQUIRED)

add_library(profd_symbolizer_worker STATIC
  batch.c cfi_program.c cfi_section.c cpython.c debug_files.c debug_info.c die_name.c elf_file.c
  elf_symbols.c function_name.c function_table.c grants.c inflate.c layout.c line_cache.c line_table.c module.c
  module_cache.c range_index.c sandbox.c variable_table.c scope_tree.c stowage.c table_builder.c
  probes/body.c probes/decoder_x86_64.c probes/list.c probes/sites.c probes/usdt_x86_64.c
  go/go_file.c go/go_rules_x86_64.c go/pclntab.c
  arch_x86_64.c disassembler_x86_64.c plt_x86_64.c)
target_link_libraries(profd_symbolizer_worker
  PUBLIC profd_symbolizer_channel PkgConfig::WORKER_LIBRARIES ${IBERTY_LIBRARY}
  ${CAPSTONE_LIBRARY} profd_pages profd_privileges)

# Relocating the tables of Capstone's other architectures would cost each worker 1.5 MB. With their
# entry points defined, the linker leaves them in the archive.
foreach(arch AArch64 ARM EVM M680X M68K Mips PPC Sparc SystemZ TMS320C64x XCore)
  target_link_options(profd_symbolizer_worker INTERFACE
    "LINKER:--defsym=${arch}_global_init=0,--defsym=${arch}_option=0")
endforeach()

add_executable(profd-symbolizer main.c)
target_link_libraries(profd-symbolizer PRIVATE profd_symbolizer_worker)
set_target_properties(profd-symbolizer PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROFD_LIBEXEC})
install(TARGETS profd-symbolizer DESTINATION ${PROFD_LIBEXEC})
