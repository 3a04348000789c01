add_library(profile_fixture STATIC fixture/fixture.c)
target_link_libraries(profile_fixture PUBLIC profd_summary)

profd_unit_tests(profile profile_fixture)
