#pragma once

#include <cstdint>

// The test program replaces operator new. These concern the calling thread.
namespace octavo::testing {

std::int64_t allocations();

// The allocation after `count` more throws. A negative count calls that off.
void fail_allocation_after(std::int64_t count);

}  // namespace octavo::testing
