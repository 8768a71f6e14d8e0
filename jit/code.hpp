// Pages of generated code, and the cache that shares them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace roikit::jit {

/// Writes position-independent code into a buffer, and returns its size.
using Emit = std::function<std::size_t(void* buffer, std::size_t capacity)>;

/// Sealed code. Its pages are writable while it is emitted and executable afterwards, never both.
class Code {
 public:
  explicit Code(const Emit& emit);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  void* entry() const { return pages_; }
  std::size_t size() const { return size_; }

 private:
  void* pages_;
  std::size_t size_ = 0;
};

/// The most kernels that the cache keeps alive by itself. Primitives keep their own.
constexpr std::size_t cache_capacity = 1024;

/// The code cached under `name`, which must spell out all that `emit` reads. Thread-safe.
std::shared_ptr<const Code> cached_code(const std::string& name, const Emit& emit);

bool executable_pages_allowed();

/// A generated function that takes a pointer to its arguments.
template <class Args>
class Function {
 public:
  Function() = default;
  explicit Function(std::shared_ptr<const Code> code)
      : code_(std::move(code)), entry_(reinterpret_cast<void (*)(Args*)>(code_->entry())) {}

  explicit operator bool() const { return entry_ != nullptr; }
  void operator()(Args& args) const { entry_(&args); }

 private:
  std::shared_ptr<const Code> code_;
  void (*entry_)(Args*) = nullptr;
};

}  // namespace roikit::jit
