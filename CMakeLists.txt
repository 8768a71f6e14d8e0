cmake_minimum_required(VERSION 3.22)
file(STRINGS include/roikit/version.h version REGEX "define ROIKIT_VERSION \"")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(roikit VERSION ${version} LANGUAGES CXX
        DESCRIPTION "RoI pooling and detection operators at close to memory speed")

set(ROIKIT_OPERATORS "" CACHE STRING "The operators to build, such as RoiAlign,Nms. Empty for all")
option(ROIKIT_WITH_DNNL "Let oneDNN do the reorders that it is fast at" ON)
option(ROIKIT_WITH_CUDA "Build the CUDA kernels, if nvcc is found" ON)
option(ROIKIT_WITH_OPENCL "Build the OpenCL kernels, if the headers are found" ON)
option(ROIKIT_BUILD_TOOL "Build the roikit program" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_INSTALL "Add rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_BUILD_TESTS "Build the tests and benchmarks, which need all operators" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_BUILD_PLUGINS "Build the libraries for ONNX Runtime and OpenVINO" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(ROIKIT_PRECOMPILE_HEADERS "Parse the standard headers once for each target" OFF)
if(ROIKIT_OPERATORS)
  set(ROIKIT_BUILD_TESTS OFF)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

include(cmake/settings.cmake)
include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/operators.cmake)

# The library's code, with its inside open to the tool and the tests. It has the sources in these
# folders, so a new one needs no line here.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     base/*.cpp jit/*.cpp layouts/*.cpp runtime/*.cpp nodes/*.cpp src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "_onednn\\.cpp$|/fmt\\.cpp$|/(runtime|nodes/[a-z_]+)/(cuda|opencl)/")
# Graphs, files and the C API are apart from the rest, which a host of plain nodes links alone.
set(upper_sources ${library_sources})
list(FILTER upper_sources INCLUDE REGEX "/(runtime/host|src/(c_api|files|graph))/[^/]*$")
add_library(roikit_upper_objects OBJECT ${upper_sources})
add_library(roikit_objects OBJECT)
set(lower_sources ${library_sources})
list(REMOVE_ITEM lower_sources ${upper_sources})
roikit_add_sources(${lower_sources})
# Plain loops gain little from more inlining, which would make them three times as large.
set(references ${library_sources})
list(FILTER references INCLUDE REGEX "/reference\\.cpp$")
set_source_files_properties(${references} PROPERTIES
                            COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2;-fno-inline-functions>")
# These run when a node or a graph is made, and not when it is called. Built for size, they also
# compile in less time.
list(FILTER library_sources INCLUDE REGEX
     "/(jit/x86|src/files|src/graph|runtime/(rule|schema|operator)|nodes/registry|base/names)[^/]*(/[^/]*)?$")
list(FILTER library_sources EXCLUDE REGEX "/(float_mode|execute|staged_call|choose|staging|npy)\\.cpp$")
set_source_files_properties(${library_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>
                            SKIP_PRECOMPILE_HEADERS ON)
# A process has one TBB and one oneDNN, which roikit shares with its host. The others are its own.
set(dependencies TBB::tbb ${CMAKE_DL_LIBS})
set(own_dependencies roikit_own_fmt nlohmann_json::nlohmann_json)

if(ROIKIT_WITH_DNNL)
  target_sources(roikit_objects PRIVATE layouts/reorder_onednn.cpp)
  target_include_directories(roikit_objects SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
  add_library(roikit::dnnl UNKNOWN IMPORTED GLOBAL)
  set_target_properties(roikit::dnnl PROPERTIES IMPORTED_LOCATION ${DNNL_LIBRARY})
  list(APPEND dependencies roikit::dnnl)
else()
  target_sources(roikit_objects PRIVATE layouts/reorder_without_onednn.cpp)
endif()

include(cmake/devices.cmake)
foreach(target IN ITEMS roikit_objects roikit_upper_objects)
  roikit_own_target(${target})
  roikit_precompile(${target})
  target_include_directories(${target} PUBLIC include)
  target_include_directories(${target} SYSTEM PRIVATE ${XBYAK_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE ROIKIT_BUILDING
                             $<$<BOOL:${BUILD_SHARED_LIBS}>:ROIKIT_BUILDING_SHARED>)
  target_link_libraries(${target} PUBLIC ${dependencies} ${own_dependencies})
endforeach()

include(cmake/sealed.cmake)
add_library(roikit::roikit ALIAS roikit)
set_target_properties(roikit PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(roikit INTERFACE cxx_std_20)
target_link_libraries(roikit PRIVATE ${dependencies})

# For a host that uses the C API alone. It asks for no standard of C++, and for no C++ compiler: in
# one build the library is named as a file, since CMake would link a C++ target with one.
add_library(roikit_c INTERFACE)
add_library(roikit::c ALIAS roikit_c)
set_target_properties(roikit_c PROPERTIES EXPORT_NAME c)
add_dependencies(roikit_c roikit)
target_link_libraries(roikit_c INTERFACE $<BUILD_INTERFACE:$<TARGET_LINKER_FILE:roikit>>
                      $<INSTALL_INTERFACE:$<LINK_ONLY:roikit::roikit>>)
if(NOT BUILD_SHARED_LIBS)
  list(TRANSFORM dependencies REPLACE "(.+)" "$<BUILD_INTERFACE:$<LINK_ONLY:\\1>>" OUTPUT_VARIABLE linked)
  target_link_libraries(roikit_c INTERFACE ${linked} stdc++ m)
endif()

foreach(target IN ITEMS roikit roikit_c)
  if(ROIKIT_OPERATORS AND NOT BUILD_SHARED_LIBS)
    target_link_options(${target} INTERFACE LINKER:--gc-sections)
  endif()
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_include_directories(${target} SYSTEM INTERFACE $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
endforeach()

if(ROIKIT_BUILD_TOOL OR ROIKIT_BUILD_TESTS)
  file(GLOB case_sources CONFIGURE_DEPENDS perf/cases/*.cpp)
  add_library(roikit_cases STATIC ${case_sources} ${all_objects})
  roikit_own_target(roikit_cases)
  roikit_precompile(roikit_cases)
  target_link_libraries(roikit_cases PUBLIC ${dependencies} ${own_dependencies})
  target_include_directories(roikit_cases PUBLIC include)

  # For the drop-in's test and benchmark. OpenCV's own package file needs all of its modules.
  find_path(OPENCV_INCLUDE_DIR opencv2/dnn.hpp PATH_SUFFIXES opencv4)
  find_library(OPENCV_CORE_LIBRARY opencv_core)
  find_library(OPENCV_DNN_LIBRARY opencv_dnn)
  if(OPENCV_INCLUDE_DIR AND OPENCV_CORE_LIBRARY AND OPENCV_DNN_LIBRARY)
    add_library(roikit_with_opencv INTERFACE)
    target_include_directories(roikit_with_opencv SYSTEM INTERFACE ${OPENCV_INCLUDE_DIR})
    target_link_libraries(roikit_with_opencv INTERFACE roikit ${OPENCV_DNN_LIBRARY} ${OPENCV_CORE_LIBRARY})
  endif()

  add_subdirectory(perf)

  file(GLOB tool_sources CONFIGURE_DEPENDS cli/*.cpp)
  add_executable(roikit_tool ${tool_sources})
  roikit_own_target(roikit_tool)
  roikit_precompile(roikit_tool)
  set_target_properties(roikit_tool PROPERTIES OUTPUT_NAME roikit)
  target_include_directories(roikit_tool SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${EXIF_INCLUDE_DIR})
  target_link_libraries(roikit_tool PRIVATE roikit_cases roikit_perf CLI11::CLI11 ${EXIF_LIBRARY})
endif()

if(ROIKIT_BUILD_PLUGINS OR ROIKIT_BUILD_PYTHON)
  add_subdirectory(plugins)
endif()
if(ROIKIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(ROIKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
elseif(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples EXCLUDE_FROM_ALL)
  # The quickstart for scripts/demo, which need not wait for the library's upper part.
  add_executable(roikit_first_result EXCLUDE_FROM_ALL examples/quickstart.cpp $<TARGET_OBJECTS:roikit_fmt>)
  target_link_libraries(roikit_first_result PRIVATE roikit_objects)
endif()

if(ROIKIT_INSTALL)
  include(cmake/package.cmake)
endif()
