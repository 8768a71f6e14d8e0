#include "src/graph/parts.hpp"

#include "base/fail.hpp"
#include "base/types.hpp"
#include "src/graph/staging.hpp"

namespace roikit {
namespace {

void check_new_name(const Graph::State& graph, const std::string& name) {
  if (name.empty()) fail("a name is empty; every input, constant and node must have one");
  if (graph.names.contains(name))
    fail("the name \"{}\" is taken; inputs, constants and nodes must each have their own", name);
}

// The graph keeps a planar copy, which the host cannot change.
Tensor own_copy(const std::string& name, const Tensor& tensor) {
  if (tensor.data() == nullptr) fail("\"{}\" is a tensor without memory", name);
  Tensor copy(tensor.desc());
  std::copy_n(tensor.data<std::byte>(), tensor.desc().bytes(), copy.data<std::byte>());
  return graph::converted(copy, copy.type(), Layout::ncsp);
}

}  // namespace

Graph::Graph() : state_(std::make_shared<State>()) {}

Graph::State& Graph::edit() {
  if (state_.use_count() > 1) state_ = std::make_shared<State>(*state_);
  return *state_;
}

Graph& Graph::input(std::string name, const Shape& shape, const PortRule& rule) {
  check_new_name(*state_, name);
  edit().names.emplace(name, state_->inputs.size());
  edit().inputs.push_back({std::move(name), shape, rule});
  return *this;
}

Graph& Graph::input(std::string name, const Tensor& sample, const PortRule& rule) {
  Tensor copy = own_copy(name, sample);
  State::Input& added = input(std::move(name), sample.shape(), rule).edit().inputs.back();
  if (!is_real(sample.type())) added.rule.type = sample.type();
  added.sample = std::move(copy);
  return *this;
}

Graph& Graph::count(const std::string& rows, std::string count) {
  const auto found = state_->names.find(rows);
  const int index = found == state_->names.end() ? State::no_input : found->second;
  if (index == State::no_input)
    fail("\"{}\" is given a count; it must be an input that was already added", rows);
  edit().inputs[index].count = std::move(count);
  return *this;
}

Graph& Graph::constant(std::string name, const Tensor& value) {
  check_new_name(*state_, name);
  const Tensor copy = own_copy(name, value);
  edit().names.emplace(name, State::no_input);
  edit().constants.push_back({std::move(name), copy});
  return *this;
}

Graph& Graph::node(std::string name, NodePtr node, std::vector<std::string> sources,
                   const Options& options) {
  check_new_name(*state_, name);
  if (!node) fail("node \"{}\" is a null pointer", name);
  edit().names.emplace(name, State::no_input);
  edit().nodes.push_back({std::move(name), std::move(node), std::move(sources), options});
  return *this;
}

Graph& Graph::output(std::string name, std::string source, const PortRule& rule) {
  if (name.empty() || !edit().output_names.insert(name).second)
    fail("an output is named \"{}\"; each must have a name of its own", name);
  edit().outputs.push_back({std::move(name), std::move(source), rule});
  return *this;
}

}  // namespace roikit
