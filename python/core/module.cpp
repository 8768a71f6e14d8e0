// roikit._core: what the Python package stands on. python/roikit/_core.pyi has its types.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "python/core/call.hpp"
#include "python/core/contexts.hpp"
#include "python/core/exit_gate.hpp"

namespace roikit::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)
using Name = std::optional<std::string>;
using Sizes = std::vector<std::int64_t>;

using Gated = nb::call_guard<ExitGate>;

struct PyNode {
  NodePtr node;
  plugins::PrimitiveCache cache{node};
};

struct PyPrimitive {
  Primitive primitive;
  NodePtr node;
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyObject* type = error.kind() == ErrorKind::invalid_type    ? PyExc_TypeError
                     : error.kind() == ErrorKind::out_of_memory ? PyExc_MemoryError
                     : error.kind() == ErrorKind::device        ? PyExc_RuntimeError
                                                                : PyExc_ValueError;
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

nb::tuple tuple_of(const Shape& shape) { return array_shape({shape}); }

nb::tuple tuple_of(const PortDesc& port) {
  return nb::make_tuple(name(port.type), name(port.layout), name(port.device));
}

template <class T, class Convert>
nb::list list_of(const std::vector<T>& all, Convert convert) {
  nb::list list;
  for (const T& one : all) list.append(convert(one));
  return list;
}

// A copy of a dense, planar array on the host.
Tensor copy_of(nb::handle exported, std::string_view what) {
  const Array array(exported, what);
  if (array.device != Device::cpu || !array.lies_as(Layout::ncsp))
    throw nb::value_error("a graph's data must be dense and on the host");
  Tensor tensor(TensorDesc{array.shape, array.type});
  std::copy_n(static_cast<const char*>(array.memory.data()), tensor.desc().bytes(),
              tensor.data<char>());
  return tensor;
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

const char* kind_of(PortRole role) {
  if (role == PortRole::features) return "map";
  if (role == PortRole::integers || role == PortRole::sizes) return "whole";
  return role == PortRole::any ? "any" : "real";
}

void bind_descriptors(nb::module_& m) {
  nb::class_<Options>(m, "Options")
      .def(
          "__init__",
          [](Options* self, const Name& layout, const Name& out_layout, const Name& precision,
             const Name& device, const Name& max_isa) {
            new (self) Options{parsed<Layout>(layout), parsed<Layout>(out_layout),
                               parsed<DataType>(precision), parsed<Device>(device),
                               parsed<Isa>(max_isa).value_or(Isa::avx512)};
          },
          "layout"_a = nb::none(), "out_layout"_a = nb::none(), "precision"_a = nb::none(),
          "device"_a = nb::none(), "max_isa"_a = nb::none());

  using D = const PrimitiveDesc&;
  const auto formats = [](const std::vector<PortDesc>& ports) {
    return list_of(ports, [](const PortDesc& port) { return tuple_of(port); });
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
      .def("__getstate__", [=](D d) {
             return nb::make_tuple(d.implementation, name(d.device), name(d.layout),
                                   name(d.out_layout), name(d.precision), formats(d.inputs),
                                   formats(d.outputs),
                                   list_of(d.input_shapes, [](const Shape& s) { return tuple_of(s); }),
                                   d.cost);
           })
      .def("__setstate__", [](PrimitiveDesc* self, const nb::tuple& state) {
             new (self) PrimitiveDesc(descriptor_from(state));
           })
      .def("__repr__", [](D d) {
        return nb::str("<Descriptor {} {} {}>{} on {}, about {:.3g} us>")
            .format(d.implementation, name(d.precision), name(d.layout), name(d.out_layout),
                    name(d.device), d.cost);
      });
}

// An entry is an exported array, or a list of sizes.
std::vector<TensorDesc> descs_of(const Node& node, const nb::list& inputs) {
  std::vector<TensorDesc> descs;
  for (const nb::handle input : inputs) {
    const Port& port = node.input(descs.size());
    if (nb::isinstance<nb::list>(input)) {
      const bool whole = port.role == PortRole::integers || port.role == PortRole::sizes;
      descs.push_back({Shape(nb::cast<Sizes>(input)), whole ? DataType::i64 : DataType::f32});
    } else {
      const Array array(input, port.name);
      descs.push_back({array.shape, array.type});
    }
  }
  return descs;
}

void bind_nodes(nb::module_& m) {
  using Given = std::map<std::string, std::variant<std::string, std::vector<double>>>;
  nb::class_<Library>(m, "Library")
      .def(nb::init<nb::object, nb::object, nb::object>(), "export"_a, "empty"_a, "adopt"_a.none());
  nb::class_<PyNode>(m, "Node")
      .def("__init__",
           [](PyNode* self, const std::string& op, const std::string& dialect, const Given& given) {
             Attributes attributes;
             for (const auto& [key, value] : given)
               attributes[key] = std::visit([](const auto& v) { return Attribute(v); }, value);
             new (self) PyNode{make_node(op, parse<Dialect>(dialect), attributes)};
           })
      .def_prop_ro("inputs",
                   [](const PyNode& self) {
                     return list_of(self.node->inputs(), [](const Port& port) {
                       return nb::make_tuple(port.name, kind_of(port.role));
                     });
                   })
      .def_prop_ro("outputs",
                   [](const PyNode& self) {
                     return list_of(self.node->outputs(), [](const Port& port) {
                       return nb::make_tuple(port.name, port.counted_by, port.extra,
                                             port.role == PortRole::integers);
                     });
                   })
      .def("descriptors",
           [](const PyNode& self, const nb::list& inputs, const Options& options) {
             return self.node->descriptors(descs_of(*self.node, inputs), options);
           })
      .def("create",
           [](const PyNode& self, const PrimitiveDesc& desc) {
             return PyPrimitive{self.node->create(desc), self.node};
           })
      .def("run_directly",
           [](const PyNode& self, const nb::tuple& inputs, const Library& library, nb::handle lead,
              nb::handle library_of, const Options& options, int threads) {
             nb::list exported;
             for (const nb::handle x : inputs)
               exported.append(x.type().is(lead.type()) ? library.export_array(x)
                                                        : library_of(x).attr("export")(x));
             return Call(self.cache, exported, options).run_directly(library, lead, threads);
           }, Gated())
      .def("bind", [](const PyNode& self, const nb::list& inputs, const Options& options) {
        return Call(self.cache, inputs, options);
      }, Gated());

  nb::class_<PyPrimitive>(m, "Primitive")
      .def_prop_ro("descriptor",
                   [](const PyPrimitive& self) { return PrimitiveDesc(self.primitive.desc()); })
      .def("bind", [](const PyPrimitive& self, const nb::list& inputs, const Options&) {
        return Call(self.primitive, self.node.get(), inputs);
      }, Gated());

  m.def(
      "make_reorder",
      [](nb::handle exported, const std::string& layout, const Name& precision,
         std::optional<std::int64_t> channels) {
        const Array array(exported, "input");
        const Shape& s = array.shape;
        const bool blocked = s.rank() == 5;
        const Layout from = blocked ? (s[4] == 8 ? Layout::nChw8c : Layout::nChw16c)
                            : array.lies_as(Layout::nspc) && !array.lies_as(Layout::ncsp)
                                ? Layout::nspc
                                : Layout::ncsp;
        const TensorView view =
            array.view(from, channels.value_or(blocked ? s[1] * s[4] : 0), "input");
        return PyPrimitive{make_reorder(view.desc(),
                                        parsed<DataType>(precision).value_or(array.type),
                                        parse<Layout>(layout), {.device = array.device})};
      },
      "input"_a, "layout"_a, "precision"_a.none(), "channels"_a.none(), Gated());

  nb::class_<Call>(m, "Call")
      .def_prop_ro("on_cuda", &Call::on_cuda)
      .def("misfits", &Call::misfits)
      .def("replace", &Call::replace, Gated())
      .def("outputs", &Call::outputs)
      .def("scratch_bytes", &Call::scratch_bytes, Gated())
      .def("run", &Call::run, "outputs"_a, "threads"_a, "stream"_a, "scratch"_a.none(), "fills"_a, Gated());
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
        return g.compile({options, device, !timed ? nullptr : gpu ? &*gpu : &cpu_context(threads)});
      });

  const auto ports = [](const std::vector<GraphPort>& all) {
    return list_of(all, [](const GraphPort& port) {
      return nb::make_tuple(port.name, tuple_of(port.shape), tuple_of(port.format),
                            port.counted_by);
    });
  };
  using G = const CompiledGraph&;
  nb::class_<CompiledGraph>(m, "CompiledGraph")
      .def_prop_ro("inputs", [=](G g) { return ports(g.inputs()); })
      .def_prop_ro("outputs", [=](G g) { return ports(g.outputs()); })
      .def_prop_ro("steps",
                   [](G g) {
                     return list_of(g.steps(), [](const GraphStep& step) {
                       return nb::make_tuple(step.name, step.op, PrimitiveDesc(step.desc));
                     });
                   })
      .def("bind", [](G g, const nb::list& inputs, const Options&) { return Call(g, inputs); }, Gated());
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
  m.attr("version") = ROIKIT_VERSION;
  m.def("info", info);
  m.def("operators", [] {
    return list_of(operators(), [](const OperatorInfo& op) {
      return nb::make_tuple(op.name, list_of(op.dialects, [](Dialect d) { return name(d); }));
    });
  });
  m.def("holds_bf16", holds_bf16, Gated());
  m.def("is_writable", is_writable, Gated());
  m.def("reexport", reexport, Gated());
  m.def("after_fork", after_fork);
  m.def(
      "synchronize",
      [](int device, std::uintptr_t stream) { (*CudaContext(device, stream)).synchronize(); },
      nb::call_guard<ExitGate, nb::gil_scoped_release>());
}
