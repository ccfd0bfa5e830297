# `cmake --install` gives the libraries, their headers and a package for `find_package(raddle)`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/raddle)
install(TARGETS raddle raddle_runtime EXPORT raddle INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)
install(EXPORT raddle FILE raddle-config.cmake NAMESPACE raddle:: DESTINATION ${package_folder})
write_basic_package_version_file(raddle-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/raddle-config-version.cmake DESTINATION ${package_folder})
