// Counts this thread's calls of operator new.
#pragma once

namespace roikit::test {

int& allocation_count();

template <class Body>
int allocations_of(const Body& body) {
  const int before = allocation_count();
  body();
  return allocation_count() - before;
}

}  // namespace roikit::test
