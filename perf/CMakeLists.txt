add_library(roikit_perf STATIC floor.cpp measure.cpp report.cpp)
roikit_own_target(roikit_perf)
target_link_libraries(roikit_perf PUBLIC roikit benchmark::benchmark fmt::fmt
                      PRIVATE nlohmann_json::nlohmann_json)

if(ROIKIT_BUILD_TESTS)
  add_executable(roikit_benchmarks reorder_benchmark.cpp)
  roikit_own_target(roikit_benchmarks)
  target_link_libraries(roikit_benchmarks PRIVATE roikit_perf benchmark::benchmark_main)
endif()
