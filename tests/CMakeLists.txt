find_package(GTest REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(roikit_tests ${test_sources})
roikit_own_target(roikit_tests)
target_compile_options(roikit_tests PRIVATE -O1) # builds in half the time
target_link_libraries(roikit_tests PRIVATE roikit_cases GTest::gtest_main TBB::tbb Threads::Threads)
add_test(NAME roikit_tests COMMAND roikit_tests)
