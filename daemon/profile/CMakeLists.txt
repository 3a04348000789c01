add_library(profd_profile STATIC
  binary.c call_glob.c calls.c derived.c duration.c encoding.c fields.c filter.c lanes.c merge.c
  names.c profile.c prune.c row_index.c selection.c selection_json.c series.c sheets.c
  spelling.c stalls.c string_set.c tables.c)
target_link_libraries(profd_profile PUBLIC profd_base PkgConfig::JANSSON)
