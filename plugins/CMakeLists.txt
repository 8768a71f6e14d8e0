# The libraries that engines load. They stay loaded, since threads keep their contexts.
function(roikit_plugin name)
  add_library(${name} MODULE ${ARGN})
  roikit_own_target(${name})
  target_link_libraries(${name} PRIVATE roikit)
  target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
  set_property(GLOBAL APPEND PROPERTY ROIKIT_PLUGINS ${name})
  if(ROIKIT_INSTALL)
    install(TARGETS ${name} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endfunction()

roikit_plugin(roikit_onnxruntime onnxruntime/kernel.cpp onnxruntime/library.cpp)

if(ROIKIT_BUILD_PYTHON)
  file(GLOB torch_sources CONFIGURE_DEPENDS torch/*.cpp)
  roikit_plugin(roikit_torch ${torch_sources})
  roikit_binding(roikit_torch)
endif()

if(NOT OpenVINO_DIR AND Python_EXECUTABLE)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import importlib.util as u; print(u.find_spec('openvino').submodule_search_locations[0])"
    OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(OpenVINO QUIET COMPONENTS Runtime HINTS "${package}/cmake")
if(OpenVINO_FOUND)
  roikit_plugin(roikit_openvino openvino/extension.cpp openvino/runner.cpp openvino/stage.cpp)
  target_link_libraries(roikit_openvino PRIVATE openvino::runtime)
  # An extension fits one release, which is already loaded when the extension is.
  set_target_properties(roikit_openvino PROPERTIES OUTPUT_NAME roikit_openvino_${OpenVINO_VERSION}
                                                   BUILD_WITH_INSTALL_RPATH ON)
  # So a package does not depend on it, though dpkg must be able to look at it.
  get_target_property(library openvino::runtime LOCATION)
  cmake_path(GET library PARENT_PATH folder)
  set_property(GLOBAL APPEND PROPERTY ROIKIT_ENGINE_FOLDERS ${folder})
else()
  message(STATUS "roikit's OpenVINO extension is not built: set OpenVINO_DIR")
endif()
