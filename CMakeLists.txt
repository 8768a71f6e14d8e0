cmake_minimum_required(VERSION 3.22)
file(STRINGS include/roikit/version.h version REGEX "define ROIKIT_VERSION \"")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(roikit VERSION ${version} LANGUAGES CXX
        DESCRIPTION "RoI pooling and detection operators at close to memory speed")

option(ROIKIT_WITH_DNNL "Let oneDNN do the reorders that it is fast at" ON)
option(ROIKIT_WITH_CUDA "Build the CUDA kernels, if nvcc is found" ON)
option(ROIKIT_WITH_OPENCL "Build the OpenCL kernels, if the headers are found" ON)
option(ROIKIT_BUILD_TOOL "Build the roikit program" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_INSTALL "Add rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_BUILD_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_BUILD_PLUGINS "Build the libraries for ONNX Runtime and OpenVINO" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

include(cmake/settings.cmake)
include(GNUInstallDirs)

find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# The library's code, with its inside open to the tool and the tests. Every source in these folders
# is part of it, so a new operator needs no line here.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     base/*.cpp jit/*.cpp layouts/*.cpp runtime/*.cpp nodes/*.cpp src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "_onednn\\.cpp$|/fmt\\.cpp$|/(runtime|nodes/[a-z_]+)/(cuda|opencl)/")
add_library(roikit_objects OBJECT ${library_sources})
roikit_own_target(roikit_objects)
target_include_directories(roikit_objects PUBLIC include)
target_include_directories(roikit_objects SYSTEM PRIVATE ${XBYAK_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR})
target_compile_definitions(roikit_objects PRIVATE ROIKIT_BUILDING
                           $<$<BOOL:${BUILD_SHARED_LIBS}>:ROIKIT_BUILDING_SHARED>)
# A process has one TBB and one oneDNN, which roikit shares with its host. The others are its own.
set(dependencies TBB::tbb ${CMAKE_DL_LIBS})
set(own_dependencies fmt::fmt nlohmann_json::nlohmann_json)

if(ROIKIT_WITH_DNNL)
  # oneDNN's own package file fails on a machine without OpenCL's development files.
  find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
  find_library(DNNL_LIBRARY dnnl REQUIRED)
  target_sources(roikit_objects PRIVATE layouts/reorder_onednn.cpp)
  target_include_directories(roikit_objects SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
  list(APPEND dependencies ${DNNL_LIBRARY})
else()
  target_sources(roikit_objects PRIVATE layouts/reorder_without_onednn.cpp)
endif()

include(cmake/devices.cmake)
target_link_libraries(roikit_objects PUBLIC ${dependencies} ${own_dependencies})

include(cmake/sealed.cmake)
add_library(roikit::roikit ALIAS roikit)
set_target_properties(roikit PROPERTIES LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(roikit INTERFACE cxx_std_20)
target_include_directories(roikit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(roikit SYSTEM INTERFACE $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
target_link_libraries(roikit PRIVATE ${dependencies})

if(ROIKIT_BUILD_TOOL OR ROIKIT_BUILD_TESTS)
  find_package(benchmark REQUIRED)
  find_package(CLI11 REQUIRED)

  file(GLOB case_sources CONFIGURE_DEPENDS perf/cases/*.cpp)
  add_library(roikit_cases STATIC ${case_sources} $<TARGET_OBJECTS:roikit_objects>)
  roikit_own_target(roikit_cases)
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
  set_target_properties(roikit_tool PROPERTIES OUTPUT_NAME roikit)
  find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
  find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
  find_library(EXIF_LIBRARY exif REQUIRED)
  target_include_directories(roikit_tool SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${EXIF_INCLUDE_DIR})
  target_link_libraries(roikit_tool PRIVATE roikit_cases roikit_perf CLI11::CLI11 ${EXIF_LIBRARY})
endif()

if(ROIKIT_BUILD_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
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
endif()

if(ROIKIT_INSTALL)
  include(cmake/package.cmake)
endif()
