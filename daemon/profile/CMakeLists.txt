add_library(profd_profile STATIC
  duration.c encoding.c fields.c filter.c profile.c selection.c selection_json.c spelling.c)
target_link_libraries(profd_profile PUBLIC profd_base PkgConfig::JANSSON)
