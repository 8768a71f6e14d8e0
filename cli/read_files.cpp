#include "cli/read_files.hpp"

#include <sys/stat.h>

#include <map>

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

using Identity = std::pair<dev_t, ino_t>;

std::optional<Identity> identity_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Identity{status.st_dev, status.st_ino};
}

std::map<Identity, fs::path>& files_read() {
  static std::map<Identity, fs::path> all;
  return all;
}

}  // namespace

void remember_read(const fs::path& path) {
  if (const auto identity = identity_of(path)) files_read().emplace(*identity, path);
}

std::optional<fs::path> read_as(const fs::path& path) {
  const auto identity = identity_of(path);
  if (!identity || !files_read().contains(*identity)) return std::nullopt;
  return files_read().at(*identity);
}

}  // namespace roikit::cli
