// A node's life: list its primitive descriptors, create a primitive from one, and execute it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "roikit/context.hpp"
#include "roikit/tensor.hpp"

namespace roikit {

using Descs = List<TensorDesc>;
using Views = List<TensorView>;
using OutputList = std::initializer_list<OutputView>;

struct PortDesc {
  DataType type = DataType::f32;
  Layout layout = Layout::ncsp;
  Device device = Device::cpu;
  bool operator==(const PortDesc&) const = default;
};

/// One way to run a node.
struct PrimitiveDesc {
  std::string implementation;  ///< `jit_avx512`, `jit_avx2`, `ref`, ...
  Device device = Device::cpu;
  /// Those of the feature maps. An operator that has none says `ncsp`.
  Layout layout = Layout::ncsp, out_layout = Layout::ncsp;
  DataType precision = DataType::f32;
  std::vector<PortDesc> inputs, outputs;
  /// The shapes that it was listed for. Only the axes that their ports bind stay fixed.
  std::vector<Shape> input_shapes;
  double cost = 0;  ///< Estimated microseconds at those shapes, on one thread.
};

/// Narrows a list of descriptors. What is unset stays free.
struct Options {
  std::optional<Layout> layout{};      ///< Of feature maps, in and out.
  std::optional<Layout> out_layout{};  ///< Sets the outputs' layout apart.
  std::optional<DataType> precision{};
  std::optional<Device> device{};  ///< The CPU, if it is unset.
  Isa max_isa = Isa::best;         ///< `ROIKIT_MAX_ISA` can lower it further.
  bool optional_outputs = false;   ///< Whether the descriptors have the node's optional outputs.
  /// Sets the precision of output maps apart. Pooling on the CPU can read bf16 or f16 and write
  /// f32, with no rounding between. Such descriptors are listed only when this asks for them.
  std::optional<DataType> out_precision{};
};

/// What a call does with the rows of an output that lie past its count.
enum class Filler {
  written,  ///< They get -1 if they are indices, and otherwise 0.
  skipped,  ///< They may be left as they are, so a host pays only for the rows that it takes.
  /// The same, and each output whose port `is_mostly_zero` holds zeros already. Memory from
  /// `calloc` then costs only the pages on which something lies.
  over_zeros,
};

/// What a kernel is given. Types, layouts, shapes and overlaps are already checked.
struct Call {
  Context& context;
  Views inputs, outputs;
  int threads;         ///< The number that the scratch was sized for.
  std::byte* scratch;  ///< Aligned to 64 bytes.
  Filler filler = Filler::written;
};

/// The code behind a primitive. It is immutable: many threads may run it at once.
class ROIKIT_API Kernel {
 public:
  virtual ~Kernel() = default;
  virtual std::size_t scratch_bytes(Views /*inputs*/, int /*threads*/) const { return 0; }
  /// Throws the Error that `execute` would for the inputs' values, without reading a feature map. A
  /// graph asks this of CPU kernels before it writes any output.
  virtual void check_values(Views /*inputs*/) const {}
  virtual void execute(const Call& call) const = 0;
};

class Node;

/// A node bound to one descriptor. Batch, map size and box count may change from call to call.
class ROIKIT_API Primitive {
 public:
  /// An empty one, to be assigned to later. Any use of it is an Error.
  Primitive() = default;
  explicit operator bool() const { return state_ != nullptr; }

  const Node& node() const;
  const PrimitiveDesc& desc() const;
  const std::string& name() const { return desc().implementation; }

  /// Both depend on the inputs' shapes alone, and on the values of inputs that hold sizes.
  TensorDesc output_desc(std::size_t port, Views inputs) const;
  std::size_t scratch_bytes(const Context& context, Views inputs) const;

  /// Bad input is refused before any output is written.
  void execute(Context& context, Views inputs, Views outputs,
               Filler filler = Filler::written) const;
  void execute(Context& context, Views inputs, OutputList outputs,
               Filler filler = Filler::written) const;

  struct State;

 private:
  friend class Node;
  friend struct Internals;
  const State& state() const;
  explicit Primitive(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

enum class PortRole {
  features,  ///< A feature map [N, C, H, W]: it takes the descriptor's layout and precision.
  values,    ///< Planar real numbers in the descriptor's precision.
  reals,     ///< Planar real numbers in the precision that the caller has them in.
  boxes,     ///< Like `reals`. As an input it takes a count of the whole.
  integers,  ///< i32 or i64.
  sizes,     ///< Integers whose values set a shape. They stay on the host on every device.
  settings,  ///< Real numbers that stay on the host on every device, such as a threshold.
  any,       ///< Planar elements of any type.
  pixels,    ///< Of masks: u8, bool or real numbers, as the caller has them.
};

struct Port {
  std::string name;
  PortRole role = PortRole::features;
  /// An input may be left out, along with all after it. An output, which must come after all
  /// others, is there only if `Options` ask for it.
  bool optional = false;
  bool repeats = false;   ///< The last input only: it may be given any number of times.
  bool in_place = false;  ///< Outputs only: it may be the very memory of input 0.
  /// Outputs only: the output that says how many of its rows are valid, or -1 if all are.
  int counted_by = -1;
  /// Outputs only: the input whose rows it follows one for one, and whose count it shares; or -1.
  int rows_of = -1;
  bool takes_whole_count = false, takes_image_counts = false;  ///< Inputs only.
  /// Inputs only: axes whose size is fixed when a primitive is created. A feature map's channels
  /// always are.
  std::vector<int> bound_axes{};
  /// Boxes only: the port on the same side that holds each row's image, or -1. An output that has
  /// one can feed any reader of boxes in a graph. Its rows end with their corners, and the image -1
  /// marks a row that holds no box.
  int images_in = -1;
  /// Inputs of boxes only: a row starts with its image; a box is a centre, a size and an angle.
  bool image_first = false, rotated = false;
  bool is_mostly_zero = false;  ///< Outputs only: see `Filler::over_zeros`.

  bool takes(Count::Kind count) const {
    if (count == Count::Kind::whole) return takes_whole_count || role == PortRole::boxes;
    return count == Count::Kind::none || takes_image_counts;
  }
  bool binds(int axis) const {
    return (role == PortRole::features && axis == 1) || std::ranges::count(bound_axes, axis) > 0;
  }
};

/// An operator with its attributes. It is immutable, and always held by a shared pointer.
class ROIKIT_API Node : public std::enable_shared_from_this<Node> {
 public:
  virtual ~Node() = default;

  const std::string& op() const { return op_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  /// The port of a call's input, where the last one may repeat.
  const Port& input(std::size_t index) const {
    return inputs_[std::min(index, inputs_.size() - 1)];
  }

  /// It reads the data of `sizes` ports alone. Of the options, `optional_outputs` counts.
  std::vector<Shape> output_shapes(Views inputs, const Options& options = {}) const;

  /// The ways in which this machine can run the node on such inputs, best first and `ref` last. The
  /// layout and precision that the feature maps have now do not matter. If there is none, the Error
  /// says why.
  std::vector<PrimitiveDesc> descriptors(Descs inputs, Options options = {}) const;
  /// Those on the context's device.
  std::vector<PrimitiveDesc> descriptors(Descs inputs, const Context& context) const;

  /// Generates the code for one of those descriptors.
  Primitive create(const PrimitiveDesc& desc) const;

  /// Creates the best primitive that takes the inputs as they are; by default, on the CPU.
  Primitive prepare(Descs inputs, Options options = {}) const;
  Primitive prepare(Descs inputs, const Context& context) const;

 protected:
  /// `label` opens the node's error messages; it defaults to `op`.
  Node(std::string op, std::vector<Port> inputs, std::vector<Port> outputs, std::string label = {});

  const std::string& label() const { return label_; }

  /// Throws an Error if the inputs' shapes do not fit. It must not read their data.
  virtual void check(Views inputs) const = 0;
  /// For checked inputs. It may read the data of `sizes` ports.
  virtual Shape output_shape(std::size_t port, Views inputs) const = 0;
  /// The descriptors within `options`, in any order. Each line of `declined` says why an
  /// implementation offers none.
  virtual std::vector<PrimitiveDesc> offer(Views inputs, const Options& options,
                                           std::vector<std::string>& declined) const = 0;
  virtual std::unique_ptr<Kernel> make_kernel(const PrimitiveDesc& desc) const = 0;

 private:
  friend class Primitive;
  friend struct Internals;
  void check_inputs(Views inputs) const;
  /// How many of the first outputs the dialect's engine has too.
  virtual std::size_t engine_outputs() const;

  std::string op_, label_;
  std::vector<Port> inputs_, outputs_;
};

using NodePtr = std::shared_ptr<const Node>;

}  // namespace roikit
