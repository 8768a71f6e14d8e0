add_library(roikit_perf STATIC floor/floor.cpp html.cpp measure.cpp regressions.cpp report.cpp sweep.cpp)
roikit_own_target(roikit_perf)
target_link_libraries(roikit_perf PUBLIC roikit_cases benchmark::benchmark fmt::fmt
                      PRIVATE nlohmann_json::nlohmann_json)

if(ROIKIT_BUILD_TESTS)
  add_executable(roikit_benchmarks reorder_benchmark.cpp graph_benchmark.cpp)
  roikit_own_target(roikit_benchmarks)
  target_link_libraries(roikit_benchmarks PRIVATE roikit_perf benchmark::benchmark_main)
endif()
if(ROIKIT_BUILD_TESTS AND ROIKIT_WITH_DNNL)
  target_compile_definitions(roikit_benchmarks PRIVATE ROIKIT_HAS_DNNL)
  target_include_directories(roikit_benchmarks SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
endif()
