# Only the system tests run the workloads, and they use the plain build.
if(PROFD_SANITIZE)
  add_subdirectory(workloads EXCLUDE_FROM_ALL)
else()
  add_subdirectory(workloads)
endif()
add_subdirectory(unit)
add_subdirectory(fuzz)
add_subdirectory(system)
