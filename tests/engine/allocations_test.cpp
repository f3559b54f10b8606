#include "engine/allocations.h"

#include <cstdlib>
#include <new>

#include "engine/rig.h"

namespace {

thread_local std::int64_t made = 0;
thread_local std::int64_t until_failure = -1;

}  // namespace

void* operator new(std::size_t size) {
  ++made;
  void* memory = until_failure-- == 0 ? nullptr : std::malloc(std::max<std::size_t>(size, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return std::malloc(size + 1); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace octavo::testing {

std::int64_t allocations() { return made; }

void fail_allocation_after(std::int64_t count) { until_failure = count; }

TEST(Allocations, TheDecodeLoopMakesNone) {
  Rig rig;
  std::vector<std::int64_t> counts;
  counts.reserve(200);
  GenerateOptions options{.sampling = {.repetition_penalty = 1.1F}, .max_tokens = 200, .stop = {"never"}};
  options.on_piece = [&](const Piece&) { counts.push_back(allocations()); };
  rig.generate(rig.tokens(20), options);
  ASSERT_EQ(counts.size(), 200U);
  EXPECT_GT(counts.front(), 0);
  EXPECT_EQ(counts.back(), counts.front());
}

}  // namespace octavo::testing
