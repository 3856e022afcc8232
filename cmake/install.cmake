# The package that find_package(keylake) finds. If its Arrow came from the pyarrow wheel, it brings
# that Arrow's libraries and headers too, since a program must use the same one.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/keylake)
set_target_properties(keylake PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS keylake EXPORT keylake INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/keylake TYPE INCLUDE)
install(EXPORT keylake NAMESPACE keylake:: FILE keylake-targets.cmake DESTINATION ${package_folder})
if(KEYLAKE_CLI)
  set_target_properties(keylake_cli PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR}
                                               INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS keylake_cli)
endif()

if(KEYLAKE_WHEEL_ARROW)
  install(IMPORTED_RUNTIME_ARTIFACTS ${keylake_arrow_libraries})
  install(DIRECTORY ${wheel}/include/arrow ${wheel}/include/parquet
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/keylake-arrow)
endif()

configure_package_config_file(cmake/keylake-config.cmake.in keylake-config.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(keylake-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/keylake-config.cmake ${PROJECT_BINARY_DIR}/keylake-config-version.cmake
        DESTINATION ${package_folder})
