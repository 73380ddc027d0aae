# `cmake --install` and CPack. Both give a folder that can be moved to another machine: the program
# in bin, and in lib/numoracle the shared libraries that a bare Linux system lacks.

set(private_libraries lib/numoracle)

# RPATH, unlike RUNPATH, also serves the libraries that those libraries need.
set_target_properties(numoracle PROPERTIES INSTALL_RPATH "$ORIGIN/../${private_libraries}")
target_link_options(numoracle PRIVATE LINKER:--disable-new-dtags)

install(TARGETS numoracle RUNTIME_DEPENDENCY_SET needed RUNTIME DESTINATION bin)
install(RUNTIME_DEPENDENCY_SET needed
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|mvec|gcc_s|stdc\\+\\+)\\.so"
  LIBRARY DESTINATION ${private_libraries})
install(FILES LICENSE DESTINATION share/numoracle)
install(DIRECTORY docs kernels campaigns DESTINATION share/numoracle)
install(DIRECTORY lib/reference/std DESTINATION share/numoracle/lib/reference)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES bin/numoracle)
set(CPACK_PACKAGE_FILE_NAME "numoracle-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
include(CPack)
