cmake_minimum_required(VERSION 3.25)
project(profd VERSION 0.1.0 LANGUAGES C)

option(PROFD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PROFD_TESTS "Build the tests and their workloads" OFF)
option(PROFD_WERROR "Treat compiler warnings as errors" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installation, so the programs find each other either way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(PROFD_LIBEXEC libexec/profd)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.74)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# What every target of ours is compiled with.
add_library(profd_base INTERFACE)
target_include_directories(profd_base INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(profd_base INTERFACE
  _GNU_SOURCE PROFD_VERSION="${PROJECT_VERSION}" PROFD_LIBEXEC="${PROFD_LIBEXEC}")
target_compile_options(profd_base INTERFACE
  -Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-missing-field-initializers
  -fstack-protector-strong $<$<BOOL:${PROFD_WERROR}>:-Werror>)
# Before 15, clang takes a variable that exists only for its cleanup to be unused.
if(CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_LESS 15)
  target_compile_options(profd_base INTERFACE -Wno-unused-variable)
endif()
target_link_options(profd_base INTERFACE -Wl,--as-needed -Wl,-z,relro,-z,now)
target_link_libraries(profd_base INTERFACE PkgConfig::GLIB Threads::Threads m)
if(PROFD_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(profd_base INTERFACE ${sanitizers} -fno-omit-frame-pointer -O1)
  target_link_options(profd_base INTERFACE ${sanitizers})
  # With clang, the fuzz targets share the unit tests' libraries. A stack's depth in bytes differs
  # from run to run, so it must not steer them.
  if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    set(PROFD_FUZZ ON)
    target_compile_options(profd_base INTERFACE
      -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
  endif()
endif()

add_subdirectory(bpf)
add_subdirectory(symbolizer)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(systemd)

if(PROFD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
