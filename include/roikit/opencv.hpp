// Opt-in drop-in: roikit's layers in OpenCV's dnn module. The host links OpenCV, and roikit does
// not.
//
//   roikit::opencv::register_layers();  // before a network is first run
#pragma once

#include <atomic>
#include <mutex>
#include <opencv2/core/utility.hpp>
#include <opencv2/dnn.hpp>
#include <opencv2/dnn/all_layers.hpp>

#include "roikit/roikit.hpp"

namespace roikit::opencv {
namespace detail {

inline std::atomic<std::uint64_t> served_calls{0};

inline Attributes attributes_of(const cv::dnn::LayerParams& params) {
  Attributes all;
  for (const auto& [key, value] : params) {
    if (value.isString()) {
      if (value.size() == 1) all[key] = value.get<cv::String>();
      continue;
    }
    std::vector<double> numbers(value.size());
    for (int i = 0; i < value.size(); ++i) numbers[i] = value.get<double>(i);
    all[key] = numbers;
  }
  return all;
}

inline Shape shape_of(const cv::Mat& blob) {
  return Shape(std::vector<std::int64_t>(blob.size.p, blob.size.p + blob.dims));
}

/// It holds OpenCV's own layer, which works out the shapes, and takes the calls that roikit cannot.
class Layer final : public cv::dnn::Layer {
 public:
  Layer(const cv::dnn::LayerParams& params, cv::Ptr<cv::dnn::Layer> builtin, NodePtr node)
      : cv::dnn::Layer(params), builtin_(std::move(builtin)), node_(std::move(node)) {}

  bool getMemoryShapes(const std::vector<cv::dnn::MatShape>& inputs, int required,
                       std::vector<cv::dnn::MatShape>& outputs,
                       std::vector<cv::dnn::MatShape>& internals) const override {
    return builtin_->getMemoryShapes(inputs, required, outputs, internals);
  }

  using cv::dnn::Layer::finalize;
  void finalize(cv::InputArrayOfArrays inputs, cv::OutputArrayOfArrays outputs) override {
    builtin_->finalize(inputs, outputs);
  }

  using cv::dnn::Layer::forward;
  void forward(cv::InputArrayOfArrays inputs, cv::OutputArrayOfArrays outputs,
               cv::OutputArrayOfArrays internals) override {
    if (inputs.isMatVector() && serve(inputs, outputs)) {
      ++served_calls;
      return;
    }
    builtin_->preferableTarget = preferableTarget;
    builtin_->forward(inputs, outputs, internals);
  }

 private:
  static bool is_plain(const cv::Mat& blob) { return blob.type() == CV_32F && blob.isContinuous(); }

  // Returns false if the tensors are not of a kind that roikit takes.
  bool serve(cv::InputArrayOfArrays inputs, cv::OutputArrayOfArrays outputs) {
    std::vector<cv::Mat> given, wanted;
    inputs.getMatVector(given);
    outputs.getMatVector(wanted);
    std::vector<TensorView> in, out;
    if (!view_inputs(given, in) || !prepare(in)) return false;
    spare_.resize(primitive_->desc().outputs.size());  // without the optional ones
    try {
      for (std::size_t i = 0; i < spare_.size(); ++i) {
        const TensorDesc desc = primitive_->output_desc(i, in);
        if (i >= wanted.size()) {
          if (spare_[i].desc() != desc) spare_[i] = Tensor(desc);
          out.push_back(spare_[i]);
        } else if (is_plain(wanted[i]) && shape_of(wanted[i]).elements() == desc.shape.elements()) {
          out.emplace_back(wanted[i].data, desc);
        } else {
          return false;
        }
      }
      primitive_->execute(context(), in, out);
    } catch (const Error& error) {
      CV_Error(cv::Error::StsBadArg, "layer " + name + ": " + error.what());
    }
    return true;
  }

  bool view_inputs(const std::vector<cv::Mat>& given, std::vector<TensorView>& views) {
    if (given.size() > node_->inputs().size()) return false;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const cv::Mat& blob = given[i];
      const Port& port = node_->input(i);
      if (port.role == PortRole::sizes) {  // OpenCV passes a map or a picture for its size alone
        if (blob.dims != 4) return false;
        sizes_.at(i) = {blob.size[2], blob.size[3]};
        views.emplace_back(sizes_.at(i).data(), Shape{2});
        continue;
      }
      if (!is_plain(blob) || blob.empty()) return false;
      // OpenCV reads these as rows, whatever their other axes are.
      Shape shape = shape_of(blob);
      if (port.name == "im_info") {
        shape = {std::min<std::int64_t>(shape.elements(), 2)};
      } else if (port.role != PortRole::features && port.name != "priors") {
        shape = {shape[0], shape.elements() / shape[0]};
      }
      views.emplace_back(blob.ptr<float>(), shape);
    }
    return true;
  }

  // Only other channels need new code. Other shapes need just a check.
  bool prepare(const std::vector<TensorView>& inputs) {
    try {
      if (primitive_ && same_channels(inputs)) {
        primitive_->output_desc(0, inputs);
        return true;
      }
      std::vector<TensorDesc> descs;
      descs.reserve(inputs.size());
      for (const TensorView& input : inputs) descs.push_back(input.desc());
      primitive_ = node_->prepare(descs);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  bool same_channels(const std::vector<TensorView>& inputs) const {
    return node_->input(0).role != PortRole::features ||
           inputs[0].shape()[1] == primitive_->desc().input_shapes[0][1];
  }

  Context& context() {
    const int threads = std::max(cv::getNumThreads(), 1);
    if (context_ && context_->threads() == threads) return *context_;
    const auto loop = [](int count, Task task) {
      cv::parallel_for_(cv::Range(0, count), [task](const cv::Range& range) {
        for (int i = range.start; i < range.end; ++i) task(i);
      });
    };
    return context_.emplace(Context::with_executor(loop, threads));
  }

  cv::Ptr<cv::dnn::Layer> builtin_;
  NodePtr node_;
  std::optional<Primitive> primitive_;
  std::optional<Context> context_;
  std::array<std::array<std::int32_t, 2>, 4> sizes_{};  // by port
  std::vector<Tensor> spare_;                           // the outputs that OpenCV lacks
};

/// OpenCV's own layer, if roikit cannot serve its attributes.
template <class Builtin>
cv::Ptr<cv::dnn::Layer> make_layer(const char* op, cv::dnn::LayerParams& params) {
  cv::Ptr<cv::dnn::Layer> builtin = Builtin::create(params);
  try {
    const Attributes known = known_attributes(op, Dialect::opencv, attributes_of(params));
    return cv::makePtr<Layer>(params, builtin, make_node(op, Dialect::opencv, known));
  } catch (const Error&) {
    return builtin;
  }
}

/// OpenCV's one pooling layer goes by its attributes, whichever type it was made for.
inline cv::Ptr<cv::dnn::Layer> make_pooling(cv::dnn::LayerParams& params) {
  for (const char* plain : {"pool", "kernel_size", "kernel_w", "kernel_h"}) {
    if (params.has(plain)) return cv::dnn::PoolingLayer::create(params);
  }
  const bool takes_maxima = params.has("pooled_w") || params.has("pooled_h");
  return make_layer<cv::dnn::PoolingLayer>(takes_maxima ? "RoiPool" : "PsRoiPool", params);
}

inline void set_registered(bool wanted) {
  using cv::dnn::LayerFactory;
  using Params = cv::dnn::LayerParams;
  static std::mutex mutex;
  static bool registered = false;
  const std::lock_guard lock(mutex);
  if (std::exchange(registered, wanted) == wanted) return;
  const std::array<std::pair<const char*, LayerFactory::Constructor>, 5> layers{{
      {"ROIPooling", make_pooling},
      {"PSROIPooling", make_pooling},
      {"PriorBox", [](Params& p) { return make_layer<cv::dnn::PriorBoxLayer>("PriorBox", p); }},
      {"Proposal", [](Params& p) { return make_layer<cv::dnn::ProposalLayer>("Proposal", p); }},
      {"DetectionOutput",
       [](Params& p) { return make_layer<cv::dnn::DetectionOutputLayer>("DetectionOutput", p); }},
  }};
  for (const auto& [type, make] : layers) {
    if (wanted) {
      LayerFactory::registerLayer(type, make);
    } else {
      LayerFactory::unregisterLayer(type);
    }
  }
}

}  // namespace detail

/// From now on, networks get roikit's ROIPooling, PSROIPooling, PriorBox, Proposal and
/// DetectionOutput layers, which run on the CPU. A second call does nothing, and neither does one
/// on a CPU where roikit has only plain loops.
inline void register_layers() { detail::set_registered(system_info().isa != Isa::ref); }
/// Networks that have their layers keep them.
inline void unregister_layers() { detail::set_registered(false); }

/// How many calls roikit has served for OpenCV in this process.
inline std::uint64_t calls() { return detail::served_calls; }

}  // namespace roikit::opencv
