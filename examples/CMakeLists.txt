add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE roikit::roikit)
add_test(NAME quickstart COMMAND quickstart)
