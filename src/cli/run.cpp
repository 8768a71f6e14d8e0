// roikit run
#include <unistd.h>

#include <fstream>

#include "jit/base/fail.hpp"
#include "src/cases/case.hpp"
#include "src/cases/npy.hpp"
#include "src/cases/trial.hpp"
#include "src/cli/commands.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

// Each file gets its name only once all are whole.
void write_outputs(const fs::path& folder, const std::vector<Tensor>& outputs) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("--out {}: cannot make the folder: {}", folder.string(), error.message());
  const auto draft = [&](std::size_t i) {
    return folder / fmt::format(".{}.{}.part", i, getpid());
  };
  try {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      std::ofstream out(draft(i), std::ios::binary);
      cases::write_npy(out, outputs[i]);
      out.close();
      if (!out)
        fail("--out {}: cannot write {}.npy: {}", folder.string(), i,
             std::generic_category().message(errno));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i)
      fs::rename(draft(i), folder / fmt::format("{}.npy", i));
  } catch (...) {
    for (std::size_t i = 0; i < outputs.size(); ++i) fs::remove(draft(i), error);
    throw;
  }
}

}  // namespace

int run(const Request& request) {
  const fs::path& path = request.paths.front();
  const cases::Case one = cases::read_case(fs::is_directory(path) ? path / "case.json" : path);
  Options options = request.options;
  options.layout = options.layout.value_or(Layout::ncsp);
  options.precision = options.precision.value_or(DataType::f32);
  options.device = options.device.value_or(Device::cpu);
  const NodePtr node = one.node();
  const PrimitiveDesc best = node->descriptors(cases::descs_of(one.inputs), options).front();
  cases::Trial trial(*node, best, one.inputs, request.threads);
  trial.run();
  write_outputs(request.out, trial.planar_outputs());
  return success;
}

}  // namespace roikit::cli
