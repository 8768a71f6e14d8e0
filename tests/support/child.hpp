// For tests that change or depend on the state of a whole process.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

/// `body` runs in a fresh process of its own, and must not fail.
#define EXPECT_IN_CHILD(body)                     \
  GTEST_FLAG_SET(death_test_style, "threadsafe"); \
  EXPECT_EXIT((body(), _exit(testing::Test::HasFailure() ? 1 : 0)), testing::ExitedWithCode(0), "")
