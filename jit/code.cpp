#include "jit/code.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <list>
#include <mutex>
#include <unordered_map>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"

namespace roikit::jit {
namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t largest_kernel = 64 * page;

void* map_writable(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail_as(ErrorKind::out_of_memory, "no memory for generated code");
  return pages;
}

// Names the kernel for Linux perf, and saves it for a disassembler, when the user asks.
void publish(const std::string& name, const Code& code) {
  if (const char* flag = std::getenv("ROIKIT_PERF_MAP"); flag != nullptr && *flag == '1') {
    std::ofstream(fmt::format("/tmp/perf-{}.map", getpid()), std::ios::app) << fmt::format(
        "{:x} {:x} roikit_{}\n", reinterpret_cast<std::uintptr_t>(code.entry()), code.size(), name);
  }
  if (const char* folder = std::getenv("ROIKIT_DUMP_CODE"); folder != nullptr && *folder != '\0') {
    std::ofstream(fmt::format("{}/{}.bin", folder, name), std::ios::binary)
        .write(static_cast<const char*>(code.entry()), static_cast<std::streamsize>(code.size()));
  }
}

class Cache {
 public:
  std::shared_ptr<const Code> get(const std::string& name, const Emit& emit) {
    // Emitting takes tens of microseconds, so it stays under the lock and happens just once.
    const std::lock_guard lock(mutex_);
    if (const auto found = index_.find(name); found != index_.end()) {
      newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
      return found->second->second;
    }
    auto code = std::make_shared<const Code>(emit);
    publish(name, *code);
    newest_first_.emplace_front(name, code);
    index_.emplace(name, newest_first_.begin());
    if (newest_first_.size() > cache_capacity) {
      index_.erase(newest_first_.back().first);
      newest_first_.pop_back();
    }
    return code;
  }

 private:
  using Entries = std::list<std::pair<std::string, std::shared_ptr<const Code>>>;
  std::mutex mutex_;
  Entries newest_first_;
  std::unordered_map<std::string, Entries::iterator> index_;
};

}  // namespace

Code::Code(const Emit& emit) : pages_(map_writable(largest_kernel)) {
  try {
    size_ = emit(pages_, largest_kernel);
    if (mprotect(pages_, size_, PROT_READ | PROT_EXEC) != 0) {
      fail_as(ErrorKind::unsupported, "the system refuses executable pages");
    }
  } catch (...) {
    munmap(pages_, largest_kernel);
    throw;
  }
  const auto kept = static_cast<std::size_t>(round_up(static_cast<int64_t>(size_), page));
  if (kept < largest_kernel) munmap(static_cast<char*>(pages_) + kept, largest_kernel - kept);
}

Code::~Code() { munmap(pages_, size_); }

std::shared_ptr<const Code> cached_code(const std::string& name, const Emit& emit) {
  static Cache cache;
  return cache.get(name, emit);
}

bool executable_pages_allowed() {
  // It asks each time, since a host may lock itself down after it has started.
  void* probe = map_writable(page);
  const bool sealed = mprotect(probe, page, PROT_READ | PROT_EXEC) == 0;
  munmap(probe, page);
  return sealed;
}

}  // namespace roikit::jit
