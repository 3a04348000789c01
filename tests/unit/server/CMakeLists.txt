profd_unit_tests(server profd_varlink profd_config profd_fetcher)
target_compile_definitions(unit_server PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
