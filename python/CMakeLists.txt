# nanobind wants this for the stable ABI. CMake has it only from 3.26, and on Linux the two are alike.
if(NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule ALIAS Python::Module)
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "Raddle's Python module needs nanobind:\n ${Python_EXECUTABLE} -m pip install nanobind")
endif()
find_package(fmt REQUIRED)

# Before Python 3.12, the stable ABI lacks what nanobind needs, and the module is for one version.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE raddle raddle_fmt fmt::fmt)

set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: PyInit__native; local: *; };\n")
target_link_options(_native PRIVATE LINKER:--version-script=${exports},--as-needed)

if(SKBUILD)
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS _native raddle LIBRARY DESTINATION raddle)
else()
  # Beside the Python source, so that the package runs from the checkout. It is named for its version, because Python
  # would prefer any stale module of that name to an `abi3` one.
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/raddle
                                           SUFFIX .${Python_SOABI}.so)
endif()
