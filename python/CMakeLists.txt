# The Python package. Outside a wheel it is laid out under the build folder, for PYTHONPATH.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN roikit ${core_sources})
roikit_own_target(_core)
roikit_binding(_core)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
get_property(plugins GLOBAL PROPERTY ROIKIT_PLUGINS)

# The first TBB to be loaded serves the whole process, so the package brings the newest: that of the
# Python package `tbb`. It keeps its name, and its licence allows no change to it.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.metadata as m; print(*(f.locate().resolve() for f in m.files('tbb')), sep=';')"
  OUTPUT_VARIABLE tbb_files OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(tbb_libraries ${tbb_files})
list(FILTER tbb_libraries INCLUDE REGEX "/libtbb(malloc)?\\.so\\.[0-9]+$")
if(NOT tbb_libraries)
  message(FATAL_ERROR "The Python package needs a current TBB. Run:\n  ${Python_EXECUTABLE} -m pip install tbb\n")
endif()

# With a RUNPATH, the loader would pass over Python's own RPATH. That is how a conda environment
# gets its C++ runtime, and not the system's older one.
foreach(target IN LISTS plugins ITEMS _core roikit)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

if(NOT SKBUILD)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/roikit)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  set_target_properties(${plugins} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}/lib)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/roikit roikit/*.py roikit/*.pyi roikit/_*/*.py)
  file(MAKE_DIRECTORY ${package}/bin ${package}/_fusions ${package}/_torch)
  file(COPY ${tbb_libraries} DESTINATION ${package}/lib)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/roikit/${file} ${package}/${file} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/roikit ${package}/bin/roikit SYMBOLIC)
  return()
endif()

# A wheel holds no links, and carries every library that a bare system may lack.
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(roikit roikit_tool ${plugins} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_property(TARGET roikit PROPERTY VERSION)
set_property(TARGET roikit roikit_tool ${plugins} APPEND PROPERTY LINK_OPTIONS LINKER:--strip-all)
install(TARGETS _core DESTINATION roikit)
install(TARGETS roikit_tool DESTINATION roikit/bin)
install(TARGETS roikit ${plugins} LIBRARY DESTINATION roikit/lib NAMELINK_SKIP)
install(PROGRAMS ${tbb_libraries} DESTINATION roikit/lib)
file(REAL_PATH ${EXIF_LIBRARY} exif)
install(FILES ${exif} DESTINATION roikit/lib RENAME libexif.so.12)
list(FILTER tbb_files INCLUDE REGEX "/LICENSE[^/]*$")
install(FILES ${tbb_files} DESTINATION roikit/licenses/tbb)
foreach(package IN ITEMS libfmt-dev libxbyak-dev nlohmann-json3-dev libcli11-dev libexif-dev libstb-dev
                         libdlpack-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION roikit/licenses RENAME ${package} OPTIONAL)
endforeach()

# From these, roikit.openvino builds the extension for another release.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/roikit DESTINATION roikit/include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/base DESTINATION roikit/include FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/host DESTINATION roikit/include/runtime
        FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/plugins DESTINATION roikit/include
        PATTERN onnxruntime EXCLUDE PATTERN torch EXCLUDE PATTERN CMakeLists.txt EXCLUDE)
