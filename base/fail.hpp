// Throws an Error with a formatted message.
#pragma once

#include <fmt/core.h>

#include <utility>

#include "roikit/error.hpp"

namespace roikit {

template <class... Args>
[[noreturn]] [[gnu::noinline]] void fail_as(ErrorKind kind, fmt::format_string<Args...> format,
                                            Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  fail_as(ErrorKind::invalid_value, format, std::forward<Args>(args)...);
}

/// Runs `body`, and opens the message of any Error that leaves it with `where`.
template <class Body>
decltype(auto) within(std::string_view where, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail_as(error.kind(), "{}: {}", where, error.what());
  }
}

}  // namespace roikit
