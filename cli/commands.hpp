// The commands of the `roikit` program. Each returns its exit status, or throws to refuse.
#pragma once

#include <filesystem>

#include "roikit/roikit.hpp"

namespace roikit::cli {

constexpr int success = 0, check_failed = 1, refused = 2;

struct BenchRequest {
  std::vector<int> threads;     ///< Empty for one and all.
  std::vector<Layout> layouts;  ///< Empty for all.
  Layout from = Layout::ncsp;
  bool cold = false, csv = false;
  std::filesystem::path html, compare, model;
  /// For a workload that is made from flags.
  std::vector<std::string> shapes;
  std::string dialect;
  std::filesystem::path boxes;
  std::optional<int> rois, classes;
  std::vector<std::string> attributes;
};

struct Request {
  std::vector<std::filesystem::path> paths;
  Options options;
  int threads = 0;  ///< 0 for all.
  std::filesystem::path out;
  std::vector<std::string> inputs;
  std::filesystem::path picture, labels, masks, keypoints;
  std::vector<float> frame;
  std::vector<std::string> columns;
  int index = 0;
  bool json = false, timed = false, graphviz = false, rotated = false;
  BenchRequest bench;
};

int info();
int run(const Request& request);
int check(const Request& request);
int explain(const Request& request);
int draw(const Request& request);
int bench(const Request& request);

}  // namespace roikit::cli
