cmake_minimum_required(VERSION 3.22)
project(roikit VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "RoI pooling and detection operators at close to memory speed")

option(ROIKIT_WITH_DNNL "Let oneDNN do the reorders that it is fast at" ON)
option(ROIKIT_WITH_CUDA "Build the CUDA kernels, if nvcc is found" ON)
option(ROIKIT_WITH_OPENCL "Build the OpenCL kernels, if the headers are found" ON)
option(ROIKIT_BUILD_TOOL "Build the roikit program" ${PROJECT_IS_TOP_LEVEL})
option(ROIKIT_BUILD_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

include(cmake/settings.cmake)

find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)

# Every source in these folders is part of the library, so a new operator needs no line here.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS jit/*.cpp layouts/*.cpp nodes/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "_onednn\\.cpp$|/nodes/.*/(cuda|opencl)/")
add_library(roikit STATIC ${library_sources} src/registry.cpp src/system.cpp)
add_library(roikit::roikit ALIAS roikit)
roikit_own_target(roikit)
target_include_directories(roikit PUBLIC include)
target_include_directories(roikit SYSTEM PRIVATE ${XBYAK_INCLUDE_DIR})
target_compile_definitions(roikit PRIVATE ROIKIT_BUILDING)
target_link_libraries(roikit PRIVATE TBB::tbb fmt::fmt ${CMAKE_DL_LIBS})

if(ROIKIT_WITH_DNNL)
  # oneDNN's own package file fails on a machine without OpenCL's development files.
  find_path(DNNL_INCLUDE_DIR dnnl.hpp REQUIRED)
  find_library(DNNL_LIBRARY dnnl REQUIRED)
  target_sources(roikit PRIVATE layouts/reorder_onednn.cpp)
  target_include_directories(roikit SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
  target_link_libraries(roikit PRIVATE ${DNNL_LIBRARY})
else()
  target_sources(roikit PRIVATE layouts/reorder_without_onednn.cpp)
endif()

include(cmake/devices.cmake)

if(ROIKIT_BUILD_TOOL OR ROIKIT_BUILD_TESTS)
  find_package(benchmark REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json REQUIRED)

  file(GLOB case_sources CONFIGURE_DEPENDS src/cases/*.cpp)
  add_library(roikit_cases STATIC ${case_sources})
  roikit_own_target(roikit_cases)
  target_link_libraries(roikit_cases PUBLIC roikit fmt::fmt nlohmann_json::nlohmann_json)

  add_subdirectory(perf)

  file(GLOB tool_sources CONFIGURE_DEPENDS src/cli/*.cpp)
  add_executable(roikit_tool ${tool_sources})
  roikit_own_target(roikit_tool)
  set_target_properties(roikit_tool PROPERTIES OUTPUT_NAME roikit)
  target_link_libraries(roikit_tool PRIVATE roikit_cases roikit_perf CLI11::CLI11)
endif()

if(ROIKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
