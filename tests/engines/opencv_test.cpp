// The drop-in, in the real OpenCV.
#include "roikit/opencv.hpp"

#include <gtest/gtest.h>

#include "perf/peers/opencv_heads.hpp"

namespace roikit::test {
namespace {

using peers::OpenCvHead;

std::vector<cv::Mat> run_with_roikit(OpenCvHead& head, std::uint64_t layers) {
  const std::uint64_t before = opencv::calls();
  opencv::register_layers();
  opencv::register_layers();
  std::vector<cv::Mat> outputs = head.run();
  opencv::unregister_layers();
  EXPECT_EQ(opencv::calls() - before, layers);
  return outputs;
}

// Runs two heads that are alike, the second with roikit, which must serve so many layers.
void expect_same(OpenCvHead& theirs, OpenCvHead& ours, std::uint64_t layers) {
  const std::uint64_t before = opencv::calls();
  const std::vector<cv::Mat> want = theirs.run();
  ASSERT_EQ(opencv::calls(), before);
  const std::vector<cv::Mat> found = run_with_roikit(ours, layers);
  ASSERT_EQ(found.size(), want.size());
  for (std::size_t i = 0; i < want.size(); ++i) {
    ASSERT_EQ(found[i].size, want[i].size);
    const double largest = cv::norm(want[i], cv::NORM_INF);
    EXPECT_GT(largest, 0);
    EXPECT_LE(cv::norm(found[i], want[i], cv::NORM_INF), 2e-6 * std::max(largest, 1.0))
        << "output " << i;
  }
}

TEST(OpenCv, AnSsdHeadGivesTheSameRows) {
  const std::vector<Attributes> all{
      {},
      {{"group_by_classes", true}, {"keep_top_k", 20}},
      {{"share_location", false}, {"top_k", 0}, {"clip", true}},
      {{"code_type", "corner"}, {"loc_pred_transposed", true}, {"top_k", 3}},
      {{"normalized_bbox", false}, {"background_label_id", 7}, {"eta", 1}},
      {{"normalized_bbox", false}, {"clip", true}}};
  for (const Attributes& changes : all) {
    for (const int images : {1, 3}) {
      cv::setNumThreads(images);
      OpenCvHead theirs = peers::ssd_head(images, 19, 6, changes),
                 ours = peers::ssd_head(images, 19, 6, changes);
      expect_same(theirs, ours, 2);
    }
  }
}

TEST(OpenCv, AnRfcnHeadGivesTheSameAtEverySize) {
  OpenCvHead theirs = peers::rfcn_head(38, 50, 3), ours = peers::rfcn_head(38, 50, 3);
  expect_same(theirs, ours, 3);
  // The last has fewer anchors than proposals.
  for (const auto& [rows, columns] : {std::pair{20, 61}, {45, 30}, {4, 5}}) {
    for (OpenCvHead* head : {&theirs, &ours}) peers::draw_rfcn_inputs(*head, rows, columns, 3);
    expect_same(theirs, ours, 3);
  }
}

TEST(OpenCv, SidesInPixelsCountOneMore) {
  OpenCvHead head;
  head.input("loc", {1, 8}, 0, 0);
  head.input("conf", {1, 2}, 0.5, 1);
  const std::array<float, 8> boxes{20, 20, 29, 29, 23, 23, 32, 32};
  std::ranges::copy(boxes, head.input("priors", {1, 1, 8}, 0, 0).ptr<float>());
  head.layer("y", "DetectionOutput", {"loc", "conf", "priors"},
             {{"num_classes", 1},
              {"share_location", true},
              {"background_label_id", 1},
              {"keep_top_k", 2},
              {"nms_threshold", 0.3},
              {"code_type", "CORNER"},
              {"variance_encoded_in_target", true},
              {"normalized_bbox", false}});
  const cv::Mat rows = run_with_roikit(head, 1).at(0);
  EXPECT_GT(rows.ptr<float>()[2], 0);
  EXPECT_EQ(rows.ptr<float>()[7 + 2], 0);
}

TEST(OpenCv, WhatRoikitLacksStaysWithOpenCv) {
  const Attributes unknown{{"code_type", "CORNER_SIZE"}};
  OpenCvHead theirs = peers::ssd_head(1, 9, 4, unknown), ours = peers::ssd_head(1, 9, 4, unknown);
  expect_same(theirs, ours, 1);
}

TEST(OpenCv, ABadBatchIndexIsTheNetworksError) {
  OpenCvHead head;
  head.input("map", {1, 2, 9, 9}, 0, 1);
  head.input("rois", {1, 5}, 3, 8);
  head.layer("y", "ROIPooling", {"map", "rois"}, {{"pooled_h", 2}, {"pooled_w", 2}});
  opencv::register_layers();
  try {
    head.run();
    ADD_FAILURE() << "it was not refused";
  } catch (const cv::Exception& error) {
    EXPECT_NE(error.err.find("layer y: RoiPool (opencv): rois[0, 0]"), std::string::npos)
        << error.err;
  }
  opencv::unregister_layers();
}

}  // namespace
}  // namespace roikit::test
