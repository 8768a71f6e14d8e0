#include "perf/cases/case.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/memory.hpp"
#include "base/names.hpp"
#include "perf/cases/inputs.hpp"
#include "src/files/versions.hpp"

namespace roikit::cases {
namespace {

using namespace files;  // NOLINT(google-build-using-namespace)
namespace fs = std::filesystem;

Source read_source(const Json& input, const fs::path& folder, std::size_t index) {
  const std::string what = fmt::format("inputs[{}]", index);
  if (input.is_string()) {
    const fs::path file = path_in(folder, input.get<std::string>());
    return {file, peek_npy(file)};
  }
  if (!input.is_object()) refuse(input, what, R"(a file name or {"normal": [shape]})");
  check_keys(input, what, {"normal"});
  const Shape shape = as_shape(member(input, "normal"), what + ".normal");
  check_stored_size(what, shape);
  return {{}, {shape, 'f', sizeof(float)}};
}

double tolerance(const Json& file, const std::string& key) {
  const double value = file.contains(key) ? as_number(file[key], key) : 0;
  if (value < 0) refuse(file[key], key, "0 or more");
  return value;
}

Case parse_case(const Json& file, const fs::path& path, bool keeps_f64) {
  check_keys(file, "the file",
             {"version", "about", "op", "dialect", "attributes", "inputs", "outputs", "error",
              "source", "atol", "rtol"});
  Case read;
  const fs::path folder = path.parent_path();
  read.name = (path.filename() == "case.json"
                   ? fs::absolute(path).lexically_normal().parent_path().filename()
                   : path.stem())
                  .string();
  read.op = as_string(member(file, "op"), "op");
  read.dialect = as_string(member(file, "dialect"), "dialect");
  if (file.contains("attributes")) read.attributes = as_attributes(file["attributes"]);
  if (file.contains("atol") || file.contains("rtol"))
    read.tolerance = Tolerance{tolerance(file, "atol"), tolerance(file, "rtol")};
  if (file.contains("error")) read.error = as_string(file["error"], "error");
  if (file.contains("outputs")) {
    if (read.error) fail(R"(it has both "outputs" and "error"; it may have one of them)");
    for (const Json& name : as_list(file["outputs"], "outputs")) {
      read.outputs.push_back(path_in(folder, as_string(name, "an entry of outputs")));
    }
  }
  std::vector<Source> sources;
  for (const Json& input : as_list(member(file, "inputs"), "inputs"))
    sources.push_back(read_source(input, folder, sources.size()));
  try {
    read.inputs = read_inputs(*read.node(), sources);
    if (keeps_f64) restore_f64(sources, read.inputs);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) throw;
    read.refusal = error;
  }
  return read;
}

void collect(const fs::path& folder, std::vector<fs::path>& found) {
  if (fs::exists(folder / "case.json")) return found.push_back(folder / "case.json");
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder), {});
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    // A link to a folder is followed only to a case, so that a loop of links ends.
    if (entry.is_directory() && (!entry.is_symlink() || fs::exists(entry.path() / "case.json"))) {
      collect(entry.path(), found);
    } else if (entry.path().extension() == ".json") {
      found.push_back(entry.path());
    }
  }
}

}  // namespace

NodePtr Case::node() const {
  if (refusal) throw Error(*refusal);
  return make_node(op, parse<Dialect>(dialect), attributes);
}

Case read_case(const fs::path& path, bool keeps_f64) {
  return within(path.string(),
                [&] { return parse_case(migrated(read_json(path)), path, keeps_f64); });
}

std::vector<fs::path> find_cases(const std::vector<fs::path>& paths) {
  std::vector<fs::path> found;
  for (const fs::path& path : paths) {
    if (!fs::exists(path)) fail("{}: there is no such file or folder", path.string());
    if (fs::is_directory(path)) {
      collect(path, found);
    } else {
      found.push_back(path);
    }
  }
  return found;
}

}  // namespace roikit::cases
