// Asserts that a call is refused in the right words.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "roikit/roikit.hpp"

namespace roikit::test {

inline testing::AssertionResult refused(const std::function<void()>& call,
                                        List<std::string_view> words) {
  try {
    call();
  } catch (const Error& error) {
    for (const std::string_view word : words) {
      if (std::string_view(error.what()).find(word) == std::string_view::npos) {
        return testing::AssertionFailure() << '"' << word << "\" is not in: " << error.what();
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it was not refused";
}

}  // namespace roikit::test

/// The Error that `call` throws holds each of the strings after it.
#define EXPECT_REFUSED(call, ...) EXPECT_TRUE(roikit::test::refused([&] { call; }, {__VA_ARGS__}))
