# This folder also builds by itself, as a host's project would: against an installed roikit or,
# with -DROIKIT_GIT=URL, through FetchContent.
cmake_minimum_required(VERSION 3.22)
project(roikit_examples LANGUAGES C CXX)
enable_testing()

if(ROIKIT_GIT)
  include(FetchContent)
  FetchContent_Declare(roikit GIT_REPOSITORY ${ROIKIT_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(roikit)
elseif(NOT TARGET roikit::roikit)
  find_package(roikit 0.1 REQUIRED)
endif()

function(add_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE roikit::roikit ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_example(quickstart quickstart.cpp)
add_example(c_host c_host.c)
find_package(TBB REQUIRED)
add_example(cpp_host cpp_host.cpp TBB::tbb)

find_path(DNNL_INCLUDE_DIR dnnl.hpp)
find_library(DNNL_LIBRARY dnnl)
if(DNNL_INCLUDE_DIR AND DNNL_LIBRARY)
  add_example(rfcn_head rfcn_head.cpp ${DNNL_LIBRARY})
  target_include_directories(rfcn_head SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
endif()
