pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.37)
pkg_check_modules(STORE_ZSTD REQUIRED IMPORTED_TARGET libzstd)

add_library(profd_store STATIC
  blob.c coverage.c database.c dictionary.c directory.c fold.c part.c ration.c reader.c scan.c
  sources.c store.c sum.c window.c)
target_link_libraries(profd_store
  PUBLIC profd_profile PkgConfig::SQLITE PRIVATE PkgConfig::STORE_ZSTD)

add_subdirectory(history)
