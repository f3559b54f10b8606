#pragma once

#include <cstdint>

namespace octavo::testing {

// How often any thread has called operator new, one of the C allocators, or mmap.
std::int64_t allocations();

// Makes this thread's operator new throw after `count` more calls. A negative count turns that off.
void fail_allocation_after(std::int64_t count);

}  // namespace octavo::testing
