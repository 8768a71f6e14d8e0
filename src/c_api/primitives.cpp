// Nodes, descriptors and primitives, in C.
#include "runtime/primitive.hpp"
#include "src/c_api/dlpack.hpp"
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
       {0, desc.implementation.c_str(), to_c(desc.device), to_c(desc.layout), to_c(desc.out_layout),
        to_c(desc.precision), desc.inputs.size(), desc.outputs.size(), desc.cost},
       "info");
}

const PrimitiveDesc& desc_at(const roikit_descriptors* descriptors, size_t index) {
  check_index("index", index, given(descriptors, "descriptors").descs.size());
  return descriptors->descs[index];
}

const Primitive& bind_inputs(const roikit_primitive* handle, BoundCall& call, bool executes) {
  const Primitive& primitive = given(handle, "primitive").primitive;
  const PrimitiveDesc& desc = primitive.desc();
  if (call.raw().input_count != desc.inputs.size())
    fail("call.input_count is {}; the primitive has {} inputs", call.raw().input_count,
         desc.inputs.size());
  for (std::size_t i = 0; i < desc.inputs.size(); ++i) {
    const Port& port = primitive.state().node->input(i);
    call.add_input(port.name, desc.inputs[i], channels_of(desc.input_shapes[i]),
                   executes || port.role == PortRole::sizes);
  }
  return primitive;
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
    const BoundCall bound(call);
    Options narrowed = options_from(options);
    std::vector<TensorDesc> descs;
    for (std::size_t i = 0; i < call->input_count; ++i) {
      Found found = find_format(call->inputs[i], own.input(i).name);
      if (!narrowed.device && found.device != Device::cpu) narrowed.device = found.device;
      // All feature maps share the first one's layout. Others are copied.
      if (own.input(i).role == PortRole::features && !narrowed.layout)
        narrowed.layout = found.desc.layout;
      found.desc.layout = own.input(i).role == PortRole::features ? *narrowed.layout : Layout::ncsp;
      descs.push_back(found.desc);
    }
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
    BoundCall bound(call);
    const Primitive& own = bind_inputs(primitive, bound, false);
    const Shape shape = own.output_desc(port, bound.inputs()).shape;
    give_desc(desc, shape, own.desc().outputs[port]);
  });
}

roikit_status roikit_primitive_scratch(const roikit_primitive* primitive, roikit_context* context,
                                       const roikit_call* call, size_t* bytes) {
  return guarded([&] {
    BoundCall bound(call);
    const Primitive& own = bind_inputs(primitive, bound, false);
    given(bytes, "bytes") = own.scratch_bytes(given(context, "context").context, bound.inputs());
  });
}

roikit_status roikit_primitive_execute(const roikit_primitive* primitive, roikit_context* context,
                                       const roikit_call* call) {
  return guarded([&] {
    BoundCall bound(call);
    const Primitive& own = bind_inputs(primitive, bound, true);
    const std::vector<PortDesc>& formats = own.desc().outputs;
    if (call->output_count != formats.size())
      fail("call.output_count is {}; the primitive has {} outputs", call->output_count,
           formats.size());
    for (std::size_t i = 0; i < formats.size(); ++i) {
      const int64_t channels = formats[i].layout > Layout::nspc
                                   ? channels_of(own.output_desc(i, bound.inputs()).shape)
                                   : 0;
      bound.add_output(own.state().node->outputs()[i].name, formats[i], channels);
    }
    bound.check(given(context, "context").context, own.state().node->outputs()[0].in_place);
    own.execute(context->context, bound.inputs(), bound.outputs());
    bound.finish();
  });
}

void roikit_primitive_destroy(roikit_primitive* primitive) { delete primitive; }
