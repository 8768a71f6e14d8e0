// An SSD's head and an R-FCN's, as networks of OpenCV's dnn module with drawn inputs. They get
// whichever layers are registered when they are made.
#pragma once

#include <opencv2/dnn.hpp>

#include "roikit/attributes.hpp"

namespace roikit::peers {

class OpenCvHead {
 public:
  /// With values drawn evenly from [least, most).
  cv::Mat& input(const std::string& name, const std::vector<int>& shape, double least,
                 double most) {
    cv::Mat& blob = inputs_[name] = cv::Mat(shape, CV_32F);
    random_.fill(blob, cv::RNG::UNIFORM, least, most);
    if (std::ranges::count(input_names_, name) == 0) input_names_.push_back(name);
    return blob;
  }

  void layer(const std::string& name, const std::string& type,
             const std::vector<std::string>& sources, const Attributes& attributes) {
    cv::dnn::LayerParams params;
    for (const auto& [key, value] : attributes) {
      if (value.text() != nullptr) {
        params.set(key, *value.text());
      } else {
        params.set(key, cv::dnn::DictValue::arrayReal(value.numbers()->data(),
                                                      static_cast<int>(value.numbers()->size())));
      }
    }
    const int id = net_.addLayer(name, type, params);
    for (int port = 0; port < std::ssize(sources); ++port) {
      const auto input = std::ranges::find(input_names_, sources[port]);
      if (input == input_names_.end()) {
        net_.connect(net_.getLayerId(sources[port]), 0, id, port);
      } else {
        net_.connect(0, static_cast<int>(input - input_names_.begin()), id, port);
      }
    }
    layer_names_.push_back(name);
  }

  /// The outputs of all its layers. They last until the next run.
  std::vector<cv::Mat> run() {
    if (!std::exchange(has_run_, true)) net_.setInputsNames(input_names_);
    for (const auto& [name, blob] : inputs_) net_.setInput(blob, name);
    std::vector<std::vector<cv::Mat>> by_layer;
    net_.forward(by_layer, layer_names_);
    std::vector<cv::Mat> all;
    for (const std::vector<cv::Mat>& own : by_layer) all.insert(all.end(), own.begin(), own.end());
    return all;
  }

  /// The milliseconds that each layer took in the last run, by OpenCV's own clock.
  std::map<std::string, double> times() {
    std::vector<double> ticks;
    net_.getPerfProfile(ticks);
    std::map<std::string, double> all;
    for (const std::string& name : layer_names_)
      all[name] = 1e3 * ticks.at(net_.getLayerId(name) - 1) / cv::getTickFrequency();
    return all;
  }

 private:
  cv::dnn::Net net_;
  cv::RNG random_{1};
  std::map<std::string, cv::Mat> inputs_;
  std::vector<std::string> input_names_, layer_names_;
  bool has_run_ = false;
};

/// `changes` replace attributes of its DetectionOutput.
inline OpenCvHead ssd_head(int images, int side, int classes, Attributes changes = {}) {
  constexpr int stride = 8, priors_a_cell = 6;
  const int priors = side * side * priors_a_cell;
  const auto is_off = [&](const char* key) {
    return changes.contains(key) && changes.at(key).numbers()->at(0) == 0;
  };
  const bool in_pixels = is_off("normalized_bbox");
  OpenCvHead head;
  head.input("map", {images, 1, side, side}, 0, 1);
  head.input("picture", {images, 1, side * stride, side * stride + 3}, 0, 1);
  head.input("loc", {images, priors * 4 * (is_off("share_location") ? classes : 1)}, -1, 1);
  head.input("conf", {images, priors * classes}, -1, 0.02);  // one in a hundred passes
  head.layer("priors", "PriorBox", {"map", "picture"},
             {{"min_size", 30},
              {"max_size", 60},
              {"aspect_ratio", {2, 3}},
              {"clip", false},
              {"variance", {0.1, 0.1, 0.2, 0.2}},
              {"normalized_bbox", !in_pixels}});
  changes.insert({{"num_classes", classes},
                  {"share_location", true},
                  {"background_label_id", 0},
                  {"nms_threshold", 0.45},
                  {"top_k", 400},
                  {"keep_top_k", 200},
                  {"code_type", "CENTER_SIZE"},
                  {"confidence_threshold", 0.01}});
  std::vector<std::string> sources{"loc", "conf", "priors"};
  if (in_pixels) sources.emplace_back("picture");
  head.layer("detections", "DetectionOutput", sources, changes);
  return head;
}

/// Sets or replaces the inputs of `rfcn_head`.
inline void draw_rfcn_inputs(OpenCvHead& head, int rows, int columns, int classes) {
  constexpr int anchors = 9, stride = 16, bins = 7;
  head.input("scores", {1, 2 * anchors, rows, columns}, -0.1, 1);
  head.input("deltas", {1, 4 * anchors, rows, columns}, -0.5, 0.5);
  head.input("class_maps", {1, classes * bins * bins, rows, columns}, -1, 1);
  head.input("map", {1, 12 * classes, rows, columns}, -1, 1);
  cv::Mat& info = head.input("im_info", {1, 3}, 1, 2);
  info.at<float>(0) += static_cast<float>(rows * stride);
  info.at<float>(1) += static_cast<float>(columns * stride);
}

/// It has Faster R-CNN's pooling too.
inline OpenCvHead rfcn_head(int rows, int columns, int classes) {
  OpenCvHead head;
  draw_rfcn_inputs(head, rows, columns, classes);
  head.layer("rois", "Proposal", {"scores", "deltas", "im_info"},
             {{"ratio", {0.5, 1, 2}}, {"scale", {8, 16, 32}}, {"min_size", 16}, {"module", "rpn"}});
  head.layer("bins", "PSROIPooling", {"class_maps", "rois"},
             {{"output_dim", classes}, {"group_size", 7}, {"spatial_scale", 0.0625}});
  head.layer("maxima", "ROIPooling", {"map", "rois"},
             {{"pooled_h", 7}, {"pooled_w", 6}, {"spatial_scale", 0.0625}});
  return head;
}

}  // namespace roikit::peers
