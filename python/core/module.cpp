// roikit._core: what the Python package stands on. python/roikit/_core.pyi has its types.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "python/core/call.hpp"
#include "python/core/contexts.hpp"
#include "python/core/exit_gate.hpp"
#include "roikit/roikit.hpp"
#include "runtime/host/types.hpp"

namespace roikit::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using Name = std::optional<std::string>;
using Sizes = std::vector<std::int64_t>;

using Gated = nb::call_guard<ExitGate>;

struct PyNode {
  NodePtr node;
  host::PrimitiveCache cache{node};
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyObject* type = PyExc_ValueError;
    if (error.kind() == ErrorKind::invalid_type) type = PyExc_TypeError;
    if (error.kind() == ErrorKind::out_of_memory) type = PyExc_MemoryError;
    if (error.kind() == ErrorKind::device) type = PyExc_RuntimeError;
    // A message may quote a file's bytes.
    const nb::object text = nb::steal(PyUnicode_DecodeUTF8(
        error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "replace"));
    if (text.is_valid()) PyErr_SetObject(type, text.ptr());
  }
}

template <class Enum>
std::optional<Enum> parsed(const Name& text) {
  return text ? std::optional(parse<Enum>(*text)) : std::nullopt;
}

nb::tuple format_of(const PortDesc& port) {
  return nb::make_tuple(name(port.type), name(port.layout), name(port.device));
}

template <class T, class Convert>
nb::list list_of(const std::vector<T>& all, Convert convert) {
  nb::list list;
  for (const T& one : all) list.append(convert(one));
  return list;
}

// A copy of an array on the host.
Tensor copy_of(nb::handle exported, std::string_view what) {
  const Array array(exported, what);
  const DataType type = within(what, [&] { return array.tensor.known_type(); });
  if (array.tensor.shape.elements() == 0) return Tensor({array.tensor.shape, type});
  return within(what, [&] { return host::dense_copy(array.tensor, {.format = {type}}); });
}

// The inverse of a descriptor's __getstate__.
PrimitiveDesc descriptor_from(const nb::tuple& state) {
  const auto text = [](nb::handle one) { return nb::cast<std::string>(one); };
  const auto ports = [&](nb::handle list) {
    std::vector<PortDesc> all;
    for (const nb::handle port : list) {
      all.push_back({parse<DataType>(text(port[0])), parse<Layout>(text(port[1])),
                     parse<Device>(text(port[2]))});
    }
    return all;
  };
  PrimitiveDesc desc{.implementation = text(state[0]),
                     .device = parse<Device>(text(state[1])),
                     .layout = parse<Layout>(text(state[2])),
                     .out_layout = parse<Layout>(text(state[3])),
                     .precision = parse<DataType>(text(state[4])),
                     .inputs = ports(state[5]),
                     .outputs = ports(state[6]),
                     .cost = nb::cast<double>(state[8])};
  for (const nb::handle shape : state[7]) desc.input_shapes.emplace_back(nb::cast<Sizes>(shape));
  return desc;
}

std::string_view role_name(PortRole role) {
  switch (role) {
    case PortRole::features: return "features";
    case PortRole::values: return "values";
    case PortRole::reals: return "reals";
    case PortRole::boxes: return "boxes";
    case PortRole::integers: return "integers";
    case PortRole::sizes: return "sizes";
    case PortRole::settings: return "settings";
    case PortRole::pixels: return "pixels";
    case PortRole::any: break;
  }
  return "any";
}

void bind_descriptors(nb::module_& m) {
  nb::class_<Options>(m, "Options")
      .def(
          "__init__",
          [](Options* self, const Name& layout, const Name& out_layout, const Name& precision,
             const Name& device, const Name& max_isa, const Name& out_precision,
             bool optional_outputs) {
            new (self) Options{.layout = parsed<Layout>(layout),
                               .out_layout = parsed<Layout>(out_layout),
                               .precision = parsed<DataType>(precision),
                               .device = parsed<Device>(device),
                               .max_isa = parsed<Isa>(max_isa).value_or(Isa::best),
                               .optional_outputs = optional_outputs,
                               .out_precision = parsed<DataType>(out_precision)};
          },
          "layout"_a = nb::none(), "out_layout"_a = nb::none(), "precision"_a = nb::none(),
          "device"_a = nb::none(), "max_isa"_a = nb::none(), "out_precision"_a = nb::none(),
          "optional_outputs"_a = false);

  using D = const PrimitiveDesc&;
  const auto formats = [](const std::vector<PortDesc>& ports) {
    return list_of(ports, [](const PortDesc& port) { return format_of(port); });
  };
  nb::class_<PrimitiveDesc>(m, "Descriptor", "One way to run a node.")
      .def_ro("implementation", &PrimitiveDesc::implementation)
      .def_ro("cost", &PrimitiveDesc::cost, "Estimated microseconds on one thread.")
      .def_prop_ro("device", [](D d) { return name(d.device); })
      .def_prop_ro("layout", [](D d) { return name(d.layout); })
      .def_prop_ro("out_layout", [](D d) { return name(d.out_layout); })
      .def_prop_ro("precision", [](D d) { return name(d.precision); })
      .def_prop_ro("inputs", [=](D d) { return formats(d.inputs); })
      .def_prop_ro("outputs", [=](D d) { return formats(d.outputs); })
      .def("__getstate__",
           [=](D d) {
             return nb::make_tuple(
                 d.implementation, name(d.device), name(d.layout), name(d.out_layout),
                 name(d.precision), formats(d.inputs), formats(d.outputs),
                 list_of(d.input_shapes, [](const Shape& s) { return tuple_of(s); }), d.cost);
           })
      .def("__setstate__",
           [](PrimitiveDesc* self, const nb::tuple& state) {
             new (self) PrimitiveDesc(descriptor_from(state));
           })
      .def("__repr__", [](D d) {
        return nb::str("<Descriptor {} {} {}>{} on {}, about {:.3g} us>")
            .format(d.implementation, name(d.precision), name(d.layout), name(d.out_layout),
                    name(d.device), d.cost);
      });
}

// An entry is an exported array, or a list of sizes, which is taken like Python's own numbers.
std::vector<TensorDesc> descs_of(const Node& node, const nb::list& inputs) {
  std::vector<host::Foreign> tensors;
  std::vector<bool> literals;
  for (const nb::handle input : inputs) {
    literals.push_back(nb::isinstance<nb::list>(input));
    if (literals.back()) {
      tensors.push_back(
          {.shape = Shape(nb::cast<Sizes>(input)), .dtype = host::dlpack_type_of(DataType::f32)});
    } else {
      tensors.push_back(Array(input, node.input(tensors.size()).name).tensor);
    }
  }
  std::vector<TensorDesc> descs;
  for (const DataType type : host::types_for(node, tensors, literals))
    descs.push_back({tensors[descs.size()].shape, type});
  return descs;
}

using GivenAttributes = std::map<std::string, std::variant<std::string, std::vector<double>>>;

Attributes attributes_from(const GivenAttributes& given) {
  Attributes attributes;
  for (const auto& [key, value] : given)
    attributes[key] = std::visit([](const auto& v) { return Attribute(v); }, value);
  return attributes;
}

GivenAttributes in_dialect_of(const std::string& op, const std::string& dialect,
                              const GivenAttributes& arguments) {
  GivenAttributes own;
  for (const auto& [key, value] :
       in_dialect(op, parse<Dialect>(dialect), attributes_from(arguments))) {
    if (value.text() != nullptr) {
      own[key] = *value.text();
    } else {
      own[key] = *value.numbers();
    }
  }
  return own;
}

void bind_nodes(nb::module_& m) {
  nb::class_<Port>(m, "Port")
      .def_ro("name", &Port::name)
      .def_prop_ro("role", [](const Port& port) { return role_name(port.role); })
      .def_ro("optional", &Port::optional);
  nb::class_<PyNode>(m, "Node")
      .def("__init__",
           [](PyNode* self, const std::string& op, const std::string& dialect,
              const GivenAttributes& given) {
             new (self) PyNode{make_node(op, parse<Dialect>(dialect), attributes_from(given))};
           })
      .def_prop_ro("inputs", [](const PyNode& self) { return std::vector(self.node->inputs()); })
      .def_prop_ro("outputs", [](const PyNode& self) { return std::vector(self.node->outputs()); })
      .def("descriptors",
           [](const PyNode& self, const nb::list& inputs, const Options& options) {
             return self.node->descriptors(descs_of(*self.node, inputs), options);
           })
      .def("output_shapes",
           [](const PyNode& self, const nb::list& inputs) {
             std::vector<TensorView> views;
             for (const TensorDesc& desc : descs_of(*self.node, inputs))
               views.emplace_back(nullptr, desc);
             return list_of(self.node->output_shapes(views),
                            [](const Shape& s) { return tuple_of(s); });
           })
      .def("create",
           [](const PyNode& self, const PrimitiveDesc& desc) { return self.node->create(desc); });
  nb::class_<Primitive>(m, "Primitive").def_prop_ro("descriptor", [](const Primitive& self) {
    return PrimitiveDesc(self.desc());
  });
  m.def("in_dialect", in_dialect_of);
}

void bind_calls(nb::module_& m) {
  nb::class_<Bf16Bits>(m, "Bf16Bits").def(nb::init<nb::object>());
  nb::class_<Library>(m, "Library")
      .def("__init__",
           [](Library* self, const nb::object& own, const nb::object& library_of, bool is_literal) {
             new (self) Library{.self = own,
                                .export_array = own.attr("export"),
                                .empty = own.attr("empty"),
                                .library_of = library_of,
                                .is_literal = is_literal};
           });
  using Stream = std::optional<std::uintptr_t>;
  m.def(
      "call",
      [](nb::handle like, const Library& library, int threads, Stream stream, nb::handle target,
         const nb::tuple& inputs, const Options& options, nb::handle out, bool only_results) {
        const Request request{.like = like,
                              .library = library,
                              .threads = threads,
                              .stream = stream,
                              .out = out,
                              .only_results = only_results};
        if (nb::isinstance<PyNode>(target))
          return call(nb::cast<const PyNode&>(target).cache, options, inputs, request);
        if (nb::isinstance<Primitive>(target))
          return call(host::Target(nb::cast<const Primitive&>(target)), inputs, request);
        return call(host::Target(nb::cast<const CompiledGraph&>(target)), inputs, request);
      },
      "like"_a, "library"_a, "threads"_a, "stream"_a.none(), "target"_a, "inputs"_a, "options"_a,
      "out"_a.none(), "only_results"_a, Gated());
  m.def(
      "reorder",
      [](nb::handle like, const Library& library, int threads, Stream stream,
         const std::string& layout, const Name& precision, std::optional<std::int64_t> channels) {
        return reorder(parse<Layout>(layout), parsed<DataType>(precision), channels,
                       {.like = like, .library = library, .threads = threads, .stream = stream});
      },
      "like"_a, "library"_a, "threads"_a, "stream"_a.none(), "layout"_a, "precision"_a.none(),
      "channels"_a.none(), Gated());
  m.def(
      "synchronize",
      [](int device, std::uintptr_t stream, int threads) {
        cuda_context(device, stream, threads)->synchronize();
      },
      nb::call_guard<ExitGate, nb::gil_scoped_release>());
}

void bind_graphs(nb::module_& m) {
  nb::class_<PortRule>(m, "PortRule")
      .def(
          "__init__",
          [](PortRule* self, const Name& layout, const Name& type, const Name& device) {
            new (self)
                PortRule{parsed<Layout>(layout), parsed<DataType>(type), parsed<Device>(device)};
          },
          "layout"_a.none(), "type"_a.none(), "device"_a.none());

  using S = const std::string&;
  nb::class_<Graph>(m, "Graph")
      .def(nb::init())
      .def_static("load", [](const nb::bytes& path) { return Graph::load(path.c_str()); })
      .def_static(
          "parse",
          [](S text, const nb::bytes& folder) { return Graph::parse(text, folder.c_str()); })
      .def("input", [](Graph& g, S name, const Sizes& shape,
                       const PortRule& rule) { g.input(name, Shape(shape), rule); })
      .def("sampled_input", [](Graph& g, S name, nb::handle data,
                               const PortRule& rule) { g.input(name, copy_of(data, name), rule); })
      .def("count", [](Graph& g, S boxes, S count) { g.count(boxes, count); })
      .def("constant",
           [](Graph& g, S name, nb::handle data) { g.constant(name, copy_of(data, name)); })
      .def("node", [](Graph& g, S name, const PyNode& node, const std::vector<std::string>& sources,
                      const Options& options) { g.node(name, node.node, sources, options); })
      .def("output",
           [](Graph& g, S name, S source, const PortRule& rule) { g.output(name, source, rule); })
      .def("compile", [](const Graph& g, const Options& options, S accelerator, bool timed,
                         int threads) {
        const Device device = parse<Device>(accelerator);
        std::optional<Context> gpu;
        if (timed && device == Device::cuda) gpu = Context::for_cuda();
        if (gpu) gpu->host() = lone_cpu_context(threads);
        Context* timer = nullptr;
        if (timed) timer = gpu ? &*gpu : &cpu_context(threads);
        return g.compile(
            {.nodes = options, .accelerator = device, .time_with = timer, .adds_counts = true});
      });

  nb::class_<GraphPort>(m, "GraphPort")
      .def_ro("name", &GraphPort::name)
      .def_prop_ro("shape", [](const GraphPort& port) { return tuple_of(port.shape); })
      .def_prop_ro("type", [](const GraphPort& port) { return name(port.format.type); })
      .def_prop_ro("layout", [](const GraphPort& port) { return name(port.format.layout); })
      .def_prop_ro("device", [](const GraphPort& port) { return name(port.format.device); })
      .def_ro("counted_by", &GraphPort::counted_by)
      .def_ro("is_added", &GraphPort::is_added);
  nb::class_<GraphStep>(m, "GraphStep")
      .def_ro("name", &GraphStep::name)
      .def_ro("op", &GraphStep::op)
      .def_prop_ro("descriptor", [](const GraphStep& step) { return PrimitiveDesc(step.desc); });
  using G = const CompiledGraph&;
  nb::class_<CompiledGraph>(m, "CompiledGraph")
      .def_prop_ro("inputs", [](G g) { return std::vector(g.inputs()); })
      .def_prop_ro("outputs", [](G g) { return std::vector(g.outputs()); })
      .def_prop_ro("steps", [](G g) { return std::vector(g.steps()); });
}

nb::dict info() {
  const SystemInfo system = system_info();
  nb::dict all, devices;
  for (const DeviceInfo& device : system.devices) {
    if (device.usable) devices[nb::cast(name(device.device))] = device.about;
  }
  all["version"] = system.version;
  all["isa"] = name(system.isa);
  all["cpu_features"] = system.cpu_features;
  all["devices"] = devices;
  return all;
}

}  // namespace
}  // namespace roikit::python

NB_MODULE(_core, m) {              // NOLINT(performance-unnecessary-value-param)
  using namespace roikit;          // NOLINT(google-build-using-namespace)
  using namespace roikit::python;  // NOLINT(google-build-using-namespace)
  nb::set_leak_warnings(false);    // the package keeps nodes until the process ends
  nb::register_exception_translator(translate);
  ExitGate::install();
  bind_descriptors(m);
  bind_nodes(m);
  bind_graphs(m);
  bind_calls(m);
  m.attr("version") = ROIKIT_VERSION;
  m.def("info", info);
  m.def("has_vector_code", [] { return system_info().isa != Isa::ref; });
  m.def("operators", [] {
    return list_of(operators(), [](const OperatorInfo& op) {
      return nb::make_tuple(op.name, list_of(op.dialects, [](Dialect d) { return name(d); }));
    });
  });
  m.def("holds_bf16", holds_bf16, Gated());
  m.def("is_writable", is_writable, Gated());
  m.def("reexport", reexport, Gated());
  m.def("after_fork", after_fork);
}
