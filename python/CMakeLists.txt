# The Python package. Outside a wheel it is laid out under the build folder, for PYTHONPATH.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN roikit ${core_sources})
roikit_own_target(_core)
roikit_binding(_core)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
get_property(plugins GLOBAL PROPERTY ROIKIT_PLUGINS)

if(NOT SKBUILD)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/roikit)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  set_target_properties(${plugins} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}/lib)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/roikit roikit/*.py roikit/*.pyi roikit/_torch/*.py)
  file(MAKE_DIRECTORY ${package}/bin ${package}/_torch)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/roikit/${file} ${package}/${file} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/roikit ${package}/bin/roikit SYMBOLIC)
  return()
endif()

# A wheel holds no links, and carries every library that a bare system may lack. TBB keeps its name,
# so that a process has just one pool.
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(roikit roikit_tool ${plugins} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_property(TARGET roikit PROPERTY VERSION)
install(TARGETS _core DESTINATION roikit)
install(TARGETS roikit_tool DESTINATION roikit/bin)
install(TARGETS roikit ${plugins} LIBRARY DESTINATION roikit/lib NAMELINK_SKIP)
foreach(dependency IN ITEMS TBB::tbb fmt::fmt benchmark::benchmark)
  get_target_property(location ${dependency} LOCATION)
  if(location MATCHES "\\.so")
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${location} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX REPLACE ".*SONAME +([^\n]+)\n.*" "\\1" soname "${headers}")
    file(REAL_PATH ${location} location)
    install(FILES ${location} DESTINATION roikit/lib RENAME ${soname})
  endif()
endforeach()
foreach(package IN ITEMS libtbb-dev libfmt-dev libbenchmark-dev libxbyak-dev nlohmann-json3-dev libcli11-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION roikit/licenses RENAME ${package} OPTIONAL)
endforeach()

# From these, roikit.openvino builds the extension for another release.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/roikit DESTINATION roikit/include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/base DESTINATION roikit/include FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/host DESTINATION roikit/include/runtime
        FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/plugins DESTINATION roikit/include
        PATTERN onnxruntime EXCLUDE PATTERN torch EXCLUDE PATTERN CMakeLists.txt EXCLUDE)
