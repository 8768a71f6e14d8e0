// Reads graph files. docs/graphs.md describes the format.
#include "base/names.hpp"
#include "base/types.hpp"
#include "jit/float_mode.hpp"
#include "roikit/graph.hpp"
#include "roikit/operators.hpp"
#include "src/files/json.hpp"
#include "src/files/npy.hpp"
#include "src/files/versions.hpp"
#include "src/graph/staging.hpp"

namespace roikit {
namespace {

using namespace files;  // NOLINT(google-build-using-namespace)
namespace fs = std::filesystem;

// Keeps `choice` if the key is absent, and empties it for "free".
template <class Enum>
void read_choice(const Json& object, const std::string& key, std::optional<Enum>& choice) {
  if (!object.contains(key)) return;
  const std::string text = as_string(object[key], key);
  choice = text == "free" ? std::nullopt : std::optional(parse<Enum>(text));
}

PortRule read_rule(const Json& object) {
  PortRule rule;
  read_choice(object, "layout", rule.layout);
  read_choice(object, "type", rule.type);
  read_choice(object, "device", rule.device);
  return rule;
}

Tensor tensor_of(const Json& values, const Shape& shape, DataType type) {
  const Tensor exact({shape, DataType::f64});
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = exact.data<double>()[i] = as_number(values[i], "an entry of values");
    if (type == DataType::f32 && std::isinf(static_cast<float>(value)))
      refuse(values[i], "an entry of values", "a number that f32 holds");
  }
  return graph::retyped(exact, type, "values");
}

// From "file", from "values", or from "normal".
std::optional<Tensor> read_tensor(const Json& object, const fs::path& folder,
                                  std::optional<DataType> type, std::uint64_t seed) {
  if (object.count("file") + object.count("values") + object.count("normal") > 1)
    fail(R"(it may have one of "file", "values" and "normal")");
  std::optional<Tensor> tensor;
  if (object.contains("file"))
    tensor = read_npy(path_in(folder, as_string(object["file"], "file")),
                      type == DataType::f64 ? Numbers::wide_reals : Numbers::as_stored);
  if (object.contains("normal"))
    tensor = graph::normal_tensor(as_shape(object["normal"], "normal"), seed);
  if (object.contains("values")) {
    const Json& values = as_list(object["values"], "values");
    const Shape shape = object.contains("shape") ? as_shape(object["shape"], "shape")
                                                 : Shape{static_cast<std::int64_t>(values.size())};
    if (shape.elements() != std::ssize(values))
      fail("values has {} entries; shape {} needs {}", values.size(), to_string(shape),
           shape.elements());
    // 16-bit values are rounded later, from f32, as a file's are.
    const bool is_half = type && is_real(*type) && size_of(*type) < sizeof(float);
    tensor = tensor_of(values, shape, is_half ? DataType::f32 : type.value_or(DataType::f32));
  }
  if (tensor && object.contains("shape") && as_shape(object["shape"], "shape") != tensor->shape()) {
    refuse(object["shape"], "shape",
           fmt::format("that of its data, {}", to_string(tensor->shape())));
  }
  if (tensor && object.contains("type") && type && !(is_real(*type) && is_real(tensor->type())))
    tensor = graph::retyped(*tensor, *type, "its data");
  return tensor;
}

NodePtr read_node(const Json& object, const HostOperators& host) {
  const std::string op = as_string(member(object, "op"), "op");
  const Attributes attributes =
      object.contains("attributes") ? as_attributes(object["attributes"]) : Attributes();
  if (const auto own = host.find(op); own != host.end()) return own->second(attributes);
  return make_node(op, parse<Dialect>(as_string(member(object, "dialect"), "dialect")), attributes);
}

// Calls `body(name, entry)` on each entry of a list, and names the entry in any error.
template <class Body>
void for_entries(const Json& file, const std::string& key, List<std::string_view> known,
                 Body body) {
  if (!file.contains(key)) return;
  int index = 0;
  for (const Json& entry : as_list(file[key], key)) {
    const std::string name = within(fmt::format("{}[{}]", key, index++), [&] {
      if (!entry.is_object()) refuse(entry, "it", "an object");
      return as_string(member(entry, "name"), "name");
    });
    within(fmt::format("{} \"{}\"", key.substr(0, key.size() - 1), name), [&] {
      check_keys(entry, "it", known);
      body(name, entry);
    });
  }
}

Graph read_graph(const Json& file, const fs::path& folder, const HostOperators& host) {
  check_keys(file, "the file", {"version", "about", "inputs", "constants", "nodes", "outputs"});
  Graph graph;
  std::uint64_t seed = 0;
  for_entries(file, "inputs",
              {"name", "shape", "file", "values", "normal", "count", "layout", "type", "device"},
              [&](const std::string& name, const Json& entry) {
                const PortRule rule = read_rule(entry);
                const std::optional<Tensor> sample = read_tensor(entry, folder, rule.type, seed++);
                if (sample) {
                  graph.input(name, *sample, rule);
                } else {
                  graph.input(name, as_shape(member(entry, "shape"), "shape"), rule);
                }
                if (entry.contains("count")) graph.count(name, as_string(entry["count"], "count"));
              });
  for_entries(file, "constants", {"name", "shape", "file", "values", "normal", "type"},
              [&](const std::string& name, const Json& entry) {
                const std::optional<DataType> type = read_rule(entry).type;
                const std::optional<Tensor> value = read_tensor(entry, folder, type, seed++);
                if (!value) fail(R"(it must have "file", "values" or "normal")");
                graph.constant(
                    name, is_real(value->type())
                              ? graph::converted(*value, type.value_or(DataType::f32), Layout::ncsp)
                              : *value);
              });
  for_entries(file, "nodes",
              {"name", "op", "dialect", "attributes", "inputs", "layout", "out_layout", "precision",
               "out_precision", "device"},
              [&](const std::string& name, const Json& entry) {
                std::vector<std::string> sources;
                for (const Json& source : as_list(member(entry, "inputs"), "inputs"))
                  sources.push_back(as_string(source, "an entry of inputs"));
                Options options;
                read_choice(entry, "layout", options.layout);
                read_choice(entry, "out_layout", options.out_layout);
                read_choice(entry, "precision", options.precision);
                read_choice(entry, "out_precision", options.out_precision);
                read_choice(entry, "device", options.device);
                graph.node(name, read_node(entry, host), sources, options);
              });
  member(file, "outputs");
  for_entries(file, "outputs", {"name", "from", "layout", "type", "device"},
              [&](const std::string& name, const Json& entry) {
                graph.output(name, entry.contains("from") ? as_string(entry["from"], "from") : name,
                             read_rule(entry));
              });
  return graph;
}

}  // namespace

Graph Graph::load(const fs::path& file, const HostOperators& host) {
  return entry_point(file.string(), [&] {
    return read_graph(migrated(read_json(file)), file.parent_path(), host);
  });
}

Graph Graph::parse(std::string_view json, const fs::path& folder, const HostOperators& host) {
  const DefaultFloatMode mode;
  return read_graph(migrated(parse_json(json)), folder, host);
}

}  // namespace roikit
