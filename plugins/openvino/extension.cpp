// The OpenVINO extension: a twin of each operation that roikit is faster at, and the swap.
#include <openvino/core/op_extension.hpp>
#include <openvino/frontend/extension/op.hpp>
#include <openvino/op/deformable_psroi_pooling.hpp>
#include <openvino/op/detection_output.hpp>
#include <openvino/op/experimental_detectron_roi_feature.hpp>
#include <openvino/op/generate_proposals.hpp>
#include <openvino/op/nms_rotated.hpp>
#include <openvino/op/non_max_suppression.hpp>
#include <openvino/op/prior_box.hpp>
#include <openvino/op/prior_box_clustered.hpp>
#include <openvino/op/proposal.hpp>
#include <openvino/op/psroi_pooling.hpp>
#include <openvino/op/roi_align.hpp>
#include <openvino/op/roi_align_rotated.hpp>
#include <openvino/op/roi_pooling.hpp>

#include "plugins/openvino/runner.hpp"
#include "plugins/openvino/stage.hpp"
#include "roikit/error.hpp"
#include "roikit/system.hpp"

static_assert(_GLIBCXX_USE_CXX11_ABI == 1, "this OpenVINO has the old C++ ABI, which roikit lacks");

namespace roikit::openvino {
namespace {

using SharedNode = std::shared_ptr<ov::Node>;

/// It has the built-in operation's attributes and shapes. Its type is unrelated to that one's, or
/// else the CPU plugin would run its own kernel.
template <class Builtin>
class Twin final : public Builtin {
 public:
  Twin(const Builtin& original, std::shared_ptr<const Runner> runner)
      : Builtin(original), runner_(std::move(runner)) {
    copy_output_types(original);
  }

  static const ov::DiscreteTypeInfo& get_type_info_static() {
    const ov::DiscreteTypeInfo& theirs = Builtin::get_type_info_static();
    static const std::string name = std::string("Roikit") + theirs.name + "_" + theirs.version_id;
    static const ov::DiscreteTypeInfo info(name.c_str(), "roikit",
                                           &ov::op::Op::get_type_info_static());
    return info;
  }
  const ov::DiscreteTypeInfo& get_type_info() const override { return get_type_info_static(); }

  SharedNode clone_with_new_inputs(const ov::OutputVector& inputs) const override {
    return std::make_shared<Twin>(static_cast<Builtin&>(*Builtin::clone_with_new_inputs(inputs)),
                                  runner_);
  }

  // Some of the built-in rules look at the operation's type.
  void validate_and_infer_types() override {
    copy_output_types(*Builtin::clone_with_new_inputs(this->input_values()));
  }

  bool has_evaluate() const override { return true; }
  bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override {
    runner_->run(outputs, inputs);
    return true;
  }

 private:
  void copy_output_types(const ov::Node& plain) {
    for (std::size_t i = 0; i < plain.get_output_size(); ++i)
      this->set_output_type(i, plain.get_output_element_type(i), plain.get_output_partial_shape(i));
  }

  // Clones share it, since the CPU plugin makes one whenever it works out shapes.
  std::shared_ptr<const Runner> runner_;
};

struct Pair {
  const ov::DiscreteTypeInfo &builtin, &twin;
  SharedNode (*make_builtin)();
  std::function<SharedNode(ov::Node&)> make_twin;
};

template <class Builtin>
Pair pair_of(const char* op) {
  return {Builtin::get_type_info_static(), Twin<Builtin>::get_type_info_static(),
          []() -> SharedNode { return std::make_shared<Builtin>(); },
          [op](ov::Node& node) {
            return std::make_shared<Twin<Builtin>>(static_cast<const Builtin&>(node),
                                                   std::make_shared<Runner>(op, node));
          }};
}

const std::vector<Pair>& pairs() {
  using namespace ov::op;  // NOLINT(google-build-using-namespace)
  static const std::vector<Pair> all{
      pair_of<v3::ROIAlign>("RoiAlign"),
      pair_of<v9::ROIAlign>("RoiAlign"),
      pair_of<v15::ROIAlignRotated>("RoiAlignRotated"),
      pair_of<v0::ROIPooling>("RoiPool"),
      pair_of<v0::PSROIPooling>("PsRoiPool"),
      pair_of<v1::DeformablePSROIPooling>("DeformablePsRoiPool"),
      pair_of<v6::ExperimentalDetectronROIFeatureExtractor>("MultiLevelRoiAlign"),
      pair_of<v0::PriorBox>("PriorBox"),
      pair_of<v8::PriorBox>("PriorBox"),
      pair_of<v0::PriorBoxClustered>("PriorBoxClustered"),
      pair_of<v5::NonMaxSuppression>("Nms"),
      pair_of<v9::NonMaxSuppression>("Nms"),
      pair_of<v13::NMSRotated>("NmsRotated"),
      pair_of<v0::DetectionOutput>("DetectionOutput"),
      pair_of<v8::DetectionOutput>("DetectionOutput"),
      pair_of<v9::GenerateProposals>("GenerateProposals"),
      pair_of<v0::Proposal>("Proposal"),
      pair_of<v4::Proposal>("Proposal"),
  };
  return all;
}

class Maker final : public ov::BaseOpExtension {
 public:
  using Make = std::function<SharedNode(const ov::OutputVector&, ov::AttributeVisitor&)>;

  Maker(const ov::DiscreteTypeInfo& type, Make make) : type_(type), make_(std::move(make)) {}
  const ov::DiscreteTypeInfo& get_type_info() const override { return type_; }
  ov::OutputVector create(const ov::OutputVector& inputs,
                          ov::AttributeVisitor& attributes) const override {
    return make_(inputs, attributes)->outputs();
  }
  std::vector<ov::Extension::Ptr> get_attached_extensions() const override { return {}; }

 private:
  ov::DiscreteTypeInfo type_;
  Make make_;
};

// A file may name a twin, or the built-in operation, which stays if roikit cannot serve it.
Maker::Make reader_of(const Pair& pair, bool may_stay) {
  return [&pair, may_stay](const ov::OutputVector& inputs, ov::AttributeVisitor& attributes) {
    SharedNode builtin = pair.make_builtin();
    builtin->set_arguments(inputs);
    builtin->visit_attributes(attributes);
    builtin->constructor_validate_and_infer_types();
    if (may_stay && system_info().isa == Isa::ref) return builtin;  // plain loops would be slower
    try {
      return pair.make_twin(*builtin);
    } catch (const Error&) {
      if (!may_stay) throw;
      return builtin;
    }
  };
}

// Python cannot pass a node to this library but as the input of an operation to be made.
SharedNode twin_of_producer(const ov::OutputVector& inputs, ov::AttributeVisitor& /*attributes*/) {
  SharedNode node = inputs.at(0).get_node_shared_ptr();
  for (const Pair& pair : pairs()) {
    if (pair.builtin == node->get_type_info()) return pair.make_twin(*node);
  }
  return node;
}

std::vector<ov::Extension::Ptr> extensions() {
  std::vector<ov::Extension::Ptr> all{
      std::make_shared<Maker>(ov::DiscreteTypeInfo("RoikitTwinOf", "roikit"), twin_of_producer),
      // Stages are found in an ONNX model, which a front end then reads.
      std::make_shared<ov::OpExtension<Stage>>(),
      std::make_shared<ov::frontend::OpExtension<Stage>>()};
  for (const Pair& pair : pairs()) {
    all.push_back(std::make_shared<Maker>(pair.builtin, reader_of(pair, true)));
    all.push_back(std::make_shared<Maker>(pair.twin, reader_of(pair, false)));
  }
  return all;
}

}  // namespace
}  // namespace roikit::openvino

OPENVINO_CREATE_EXTENSIONS(roikit::openvino::extensions())

/// How many calls roikit has served in this process.
extern "C" [[gnu::visibility("default")]] std::uint64_t roikit_openvino_calls() {
  return roikit::openvino::Runner::calls;
}

/// For the perf tool. Null ends the watch.
extern "C" [[gnu::visibility("default")]] void roikit_openvino_watch(
    roikit::host::Watcher watcher) {
  roikit::host::WatchedNode::watcher = watcher;
}
