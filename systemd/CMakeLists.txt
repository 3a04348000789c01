install(FILES profd.sysusers DESTINATION lib/sysusers.d RENAME profd.conf)
install(FILES profd.conf DESTINATION share/profd)

# "cmake --install --prefix" settles the prefix long after this file has been read.
install(CODE "set(PROFD_SYSTEMD_DIR [[${CMAKE_CURRENT_SOURCE_DIR}]])")
install(SCRIPT install.cmake)

add_custom_target(deb VERBATIM COMMENT "Packing the .deb"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/debian/make-deb ${PROJECT_BINARY_DIR})
add_dependencies(deb profd profctl profctl-network profd-symbolizer profd-fetch)
