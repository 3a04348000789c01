pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)

add_library(profd_serve STATIC
  address.c answers.c parameters.c routes.c serve.c token.c visitors.c)
target_link_libraries(profd_serve
  PUBLIC profd_cli
  PRIVATE profd_process profd_query profd_render profd_status PkgConfig::MICROHTTPD)
