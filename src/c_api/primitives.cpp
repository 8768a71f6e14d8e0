// Nodes, descriptors and primitives, in C.
#include "base/names.hpp"
#include "src/c_api/call.hpp"
#include "src/files/json.hpp"

using namespace roikit;         // NOLINT(google-build-using-namespace)
using namespace roikit::c_api;  // NOLINT(google-build-using-namespace)

struct roikit_node {
  NodePtr node;
};
struct roikit_descriptors {
  NodePtr node;
  std::vector<PrimitiveDesc> descs;
};
struct roikit_primitive {
  Primitive primitive;
};

namespace {

void give_info(roikit_descriptor_info* info, const PrimitiveDesc& desc) {
  give(info,
       {.implementation = desc.implementation.c_str(),
        .device = to_c(desc.device),
        .layout = to_c(desc.layout),
        .out_layout = to_c(desc.out_layout),
        .precision = to_c(desc.precision),
        .inputs = desc.inputs.size(),
        .outputs = desc.outputs.size(),
        .cost = desc.cost},
       "info");
}

roikit_status give_port(const roikit_node* node, bool is_input, size_t index,
                        roikit_port_info* info) {
  return guarded([&] {
    const Node& own = *given(node, "node").node;
    const std::vector<Port>& ports = is_input ? own.inputs() : own.outputs();
    check_index("port", index, ports.size());
    const Port& port = ports[index];
    give(info,
         {.name = port.name.c_str(),
          .role = to_c(port.role),
          .is_optional = port.optional ? 1 : 0,
          .repeats = port.repeats ? 1 : 0,
          .counted_by = port.counted_by},
         "info");
  });
}

const PrimitiveDesc& desc_at(const roikit_descriptors* descriptors, size_t index) {
  check_index("index", index, given(descriptors, "descriptors").descs.size());
  return descriptors->descs[index];
}

host::Target target_of(const roikit_primitive* primitive) {
  return host::Target(given(primitive, "primitive").primitive);
}

template <class Make>
roikit_status create(roikit_primitive** primitive, Make make) {
  return guarded([&] {
    roikit_primitive*& result = given(primitive, "primitive");
    result = new roikit_primitive{make()};
  });
}

}  // namespace

roikit_status roikit_node_create(const char* op, const char* dialect, const char* attributes,
                                 roikit_node** node) {
  return guarded([&] {
    roikit_node*& result = given(node, "node");
    const Attributes read = attributes == nullptr ? Attributes() : within("attributes", [&] {
      return files::as_attributes(files::parse_json(attributes));
    });
    result = new roikit_node{
        make_node(&given(op, "op"), parse<Dialect>(&given(dialect, "dialect")), read)};
  });
}

void roikit_node_destroy(roikit_node* node) { delete node; }

size_t roikit_node_input_count(const roikit_node* node) {
  return node == nullptr ? 0 : node->node->inputs().size();
}

size_t roikit_node_output_count(const roikit_node* node) {
  return node == nullptr ? 0 : node->node->outputs().size();
}

roikit_status roikit_node_input(const roikit_node* node, size_t port, roikit_port_info* info) {
  return give_port(node, true, port, info);
}

roikit_status roikit_node_output(const roikit_node* node, size_t port, roikit_port_info* info) {
  return give_port(node, false, port, info);
}

roikit_status roikit_descriptors_create(const roikit_node* node, const roikit_tensor_desc* inputs,
                                        size_t input_count, const roikit_options* options,
                                        roikit_descriptors** descriptors) {
  return guarded([&] {
    roikit_descriptors*& result = given(descriptors, "descriptors");
    std::vector<TensorDesc> descs;
    for (std::size_t i = 0; i < input_count; ++i) {
      // The array steps by the size that the caller's header gives an entry.
      const char* entry =
          reinterpret_cast<const char*>(inputs) + i * checked(inputs, "inputs[0]").size;
      descs.push_back(desc_from(reinterpret_cast<const roikit_tensor_desc*>(entry),
                                fmt::format("inputs[{}]", i).c_str()));
    }
    result = new roikit_descriptors{given(node, "node").node,
                                    node->node->descriptors(descs, options_from(options))};
  });
}

size_t roikit_descriptors_count(const roikit_descriptors* descriptors) {
  return descriptors == nullptr ? 0 : descriptors->descs.size();
}

roikit_status roikit_descriptors_get(const roikit_descriptors* descriptors, size_t index,
                                     roikit_descriptor_info* info) {
  return guarded([&] { give_info(info, desc_at(descriptors, index)); });
}

void roikit_descriptors_destroy(roikit_descriptors* descriptors) { delete descriptors; }

roikit_status roikit_primitive_create(const roikit_descriptors* descriptors, size_t index,
                                      roikit_primitive** primitive) {
  return create(primitive, [&] {
    const PrimitiveDesc& desc = desc_at(descriptors, index);
    return descriptors->node->create(desc);
  });
}

roikit_status roikit_primitive_prepare(const roikit_node* node, const roikit_call* call,
                                       const roikit_options* options,
                                       roikit_primitive** primitive) {
  return create(primitive, [&] {
    const Node& own = *given(node, "node").node;
    const Tensors tensors(call);
    std::vector<DataType> types;
    for (const host::Foreign& input : tensors.inputs())
      types.push_back(within(own.input(types.size()).name, [&] { return input.known_type(); }));
    Options narrowed = options_from(options);
    std::vector<TensorDesc> descs;
    for (const TensorView& view : host::formats_for(own, tensors.inputs(), types, narrowed))
      descs.push_back(view.desc());
    return own.prepare(descs, narrowed);
  });
}

roikit_status roikit_primitive_create_reorder(const roikit_tensor_desc* from, int32_t type,
                                              int32_t layout, roikit_primitive** primitive) {
  return create(primitive, [&] {
    const TensorDesc source = desc_from(from, "from");
    return make_reorder(source, from_c<DataType>(type, "type").value_or(DataType::f32),
                        from_c<Layout>(layout, "layout").value_or(Layout::ncsp),
                        {.device = from_c<Device>(from->device, "from.device")});
  });
}

roikit_status roikit_primitive_info(const roikit_primitive* primitive,
                                    roikit_descriptor_info* info) {
  return guarded([&] { give_info(info, given(primitive, "primitive").primitive.desc()); });
}

roikit_status roikit_primitive_input(const roikit_primitive* primitive, size_t port,
                                     roikit_tensor_desc* desc) {
  return guarded([&] {
    const PrimitiveDesc& own = given(primitive, "primitive").primitive.desc();
    check_index("port", port, own.inputs.size());
    give_desc(desc, own.input_shapes[port], own.inputs[port]);
  });
}

roikit_status roikit_primitive_output(const roikit_primitive* primitive, const roikit_call* call,
                                      size_t port, roikit_tensor_desc* desc) {
  return guarded([&] {
    const Shape shape = output_desc(target_of(primitive), call, port).shape;
    give_desc(desc, shape, primitive->primitive.desc().outputs[port]);
  });
}

roikit_status roikit_primitive_scratch(const roikit_primitive* primitive, roikit_context* context,
                                       const roikit_call* call, size_t* bytes) {
  return guarded(
      [&] { given(bytes, "bytes") = scratch(target_of(primitive), call, context).bytes; });
}

roikit_status roikit_primitive_execute(const roikit_primitive* primitive, roikit_context* context,
                                       const roikit_call* call) {
  return guarded([&] { execute(target_of(primitive), call, context); });
}

void roikit_primitive_destroy(roikit_primitive* primitive) { delete primitive; }
