find_package(Threads REQUIRED)

function(roikit_test_target target)
  roikit_own_target(${target})
  target_compile_options(${target} PRIVATE -O1) # builds in half the time
  target_link_libraries(${target} PUBLIC roikit_cases GTest::gtest TBB::tbb Threads::Threads)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "/sweep\\.cpp$")
add_library(roikit_test_support OBJECT ${support_sources})
roikit_test_target(roikit_test_support)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER test_sources EXCLUDE REGEX "/(cuda|opencl|opencv)_test\\.cpp$")
add_executable(roikit_tests ${test_sources} support/sweep.cpp)
if(ROIKIT_HAS_CUDA)
  target_sources(roikit_tests PRIVATE runtime/cuda_test.cpp)
  target_link_libraries(roikit_tests PRIVATE CUDA::cudart_static)
endif()
if(ROIKIT_HAS_OPENCL)
  target_sources(roikit_tests PRIVATE runtime/opencl_test.cpp)
endif()
roikit_test_target(roikit_tests)
roikit_precompile(roikit_tests "<gtest/gtest.h$<ANGLE-R>")
target_link_libraries(roikit_tests PRIVATE roikit_perf roikit_test_support rapidcheck GTest::gtest_main)
add_test(NAME roikit_tests COMMAND roikit_tests)

if(TARGET roikit_with_opencv)
  add_executable(roikit_opencv_tests engines/opencv_test.cpp)
  roikit_own_target(roikit_opencv_tests)
  target_compile_options(roikit_opencv_tests PRIVATE -O1)
  target_link_libraries(roikit_opencv_tests PRIVATE roikit_with_opencv GTest::gtest_main)
  add_test(NAME opencv_drop_in COMMAND roikit_opencv_tests)
endif()

# All that a build for ThreadSanitizer needs.
add_executable(roikit_thread_tests EXCLUDE_FROM_ALL runtime/threads_test.cpp support/inputs.cpp support/guarded.cpp)
roikit_test_target(roikit_thread_tests)
target_link_libraries(roikit_thread_tests PRIVATE GTest::gtest_main)

# The part of the sweep that is quick enough to build and run under ASan while one works.
add_executable(roikit_short_sweep EXCLUDE_FROM_ALL nodes/properties_test.cpp nodes/pooling/roi_align_test.cpp
               nodes/selection/selection_test.cpp nodes/selection/stages_test.cpp support/sweep.cpp)
roikit_test_target(roikit_short_sweep)
target_link_libraries(roikit_short_sweep PRIVATE roikit_test_support rapidcheck GTest::gtest_main)

# Only for its line in compile_commands.json: tests/packaging/run builds it against the package.
add_library(xbyak_host OBJECT EXCLUDE_FROM_ALL packaging/xbyak_host.cpp)
target_link_libraries(xbyak_host PRIVATE roikit)

# The fuzzers link only with clang, in a build whose flags have -fsanitize=fuzzer-no-link.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.cpp)
add_custom_target(fuzzers)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM fuzzer)
  add_executable(${fuzzer} EXCLUDE_FROM_ALL ${source} fuzz/small_memory.cpp)
  roikit_test_target(${fuzzer})
  target_link_libraries(${fuzzer} PRIVATE roikit_test_support)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer LINKER:--wrap=posix_memalign)
  add_dependencies(fuzzers ${fuzzer})
endforeach()
