// One call from Python. It is bound to its inputs, says what outputs it needs, and runs. Python
// copies and allocates in between, with the arrays' own library.
#pragma once

#include <variant>

#include "python/core/array.hpp"
#include "runtime/host/primitive_cache.hpp"

namespace roikit::python {

/// The methods of an array library that a direct call needs, looked up once.
struct Library {
  nb::object export_array, empty;
  nb::object adopt;  ///< Makes an array of a DLPack capsule. None where `empty` is as quick.
};

class Call {
 public:
  /// Picks the primitive for the inputs as they lie.
  Call(const plugins::PrimitiveCache& cache, const nb::list& exported, Options options);
  /// `node` names the ports, and may be null.
  Call(Primitive primitive, const Node* node, const nb::list& exported);
  Call(CompiledGraph graph, const nb::list& exported);

  bool on_cuda() const { return device_ == Device::cuda; }
  /// (index, to the host, layout, channels) for each input that must be copied before it fits its
  /// port.
  nb::list misfits() const;
  void replace(std::size_t index, nb::handle exported);

  /// (shape, type, channels last, on the host) for each output.
  nb::list outputs();
  /// Of the GPU's memory.
  std::size_t scratch_bytes(std::uintptr_t stream);
  void run(const nb::list& exported, int threads, std::uintptr_t stream, nb::handle scratch,
           bool fills);

  /// All those steps at once, for a node on the host whose inputs fit: the engine's outputs, made
  /// by `library` like `lead`, with just their valid rows. For any other call it gives None.
  nb::object run_directly(const Library& library, nb::handle lead, int threads);

 private:
  struct Port {
    std::string_view name;
    PortDesc format;
    std::int64_t channels;  ///< Of a feature map that is bound to them, and otherwise 0.
  };

  void take_inputs(const nb::list& exported);
  bool fits(std::size_t index) const;
  void check_device(const Array& array, const Port& port);
  const std::vector<TensorView>& views();
  const std::vector<TensorDesc>& output_descs();
  Port output_port(std::size_t index) const;

  std::variant<std::monostate, Primitive, CompiledGraph> target_;
  const Node* node_ = nullptr;
  Device device_ = Device::cpu;
  int gpu_ = -1;
  std::vector<Port> ports_;
  std::vector<Array> arrays_;
  std::vector<TensorView> views_;
  std::vector<TensorDesc> outputs_;
};

}  // namespace roikit::python
