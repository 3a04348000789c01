pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
profd_unit_tests(formats profile_fixture profd_formats PkgConfig::ZLIB)
