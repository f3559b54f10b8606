#include "engine/allocations.h"

#include <sys/types.h>

#include <cstdlib>
#include <new>

#include "base/thread_pool.h"
#include "engine/rig.h"
#include "support/latch.h"

namespace {

std::atomic<std::int64_t> allocation_count = 0;
thread_local std::int64_t calls_until_bad_alloc = -1;

#ifdef _WIN32
void* allocate_aligned(std::size_t alignment, std::size_t size) { return _aligned_malloc(size, alignment); }
constexpr auto kFreeAligned = [](void* memory) { _aligned_free(memory); };
#else
void* allocate_aligned(std::size_t alignment, std::size_t size) {
  return std::aligned_alloc(alignment, size);
}
constexpr auto kFreeAligned = [](void* memory) { std::free(memory); };
#endif

void count_allocation() { allocation_count.fetch_add(1, std::memory_order_relaxed); }

template <class Allocate>
void* allocate_or_throw(const Allocate& allocate) {
  count_allocation();
  void* memory = calls_until_bad_alloc-- == 0 ? nullptr : allocate();
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

// On Windows only `new` is counted: the wrapper would also see the static libraries, as a worker starts.
#ifndef _WIN32
// The linker's --wrap sends this program's calls of NAME to __wrap_NAME, and __real_NAME to the C library.
#define OCTAVO_COUNT_CALLS(Result, name, parameters, arguments) \
  extern "C" Result __real_##name parameters;                   \
  extern "C" Result __wrap_##name parameters {                  \
    count_allocation();                                         \
    return __real_##name arguments;                             \
  }
OCTAVO_COUNT_CALLS(void*, malloc, (std::size_t size), (size))
OCTAVO_COUNT_CALLS(void*, calloc, (std::size_t count, std::size_t size), (count, size))
OCTAVO_COUNT_CALLS(void*, realloc, (void* old, std::size_t size), (old, size))
OCTAVO_COUNT_CALLS(void*, aligned_alloc, (std::size_t alignment, std::size_t size), (alignment, size))
OCTAVO_COUNT_CALLS(int, posix_memalign, (void** made, std::size_t alignment, std::size_t size),
                   (made, alignment, size))
OCTAVO_COUNT_CALLS(void*, mmap, (void* at, std::size_t size, int access, int flags, int file, off_t offset),
                   (at, size, access, flags, file, offset))
#endif

// The linker does not wrap the calls inside libstdc++, so its operators are replaced.
void* operator new(std::size_t size) {
  return allocate_or_throw([&] { return std::malloc(size + 1); });
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  const auto unit = static_cast<std::size_t>(alignment);
  return allocate_or_throw([&] { return allocate_aligned(unit, (size / unit + 1) * unit); });
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return std::malloc(size + 1); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t) noexcept { kFreeAligned(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  kFreeAligned(memory);
}

namespace octavo::testing {

std::int64_t allocations() { return allocation_count; }

void fail_allocation_after(std::int64_t count) { calls_until_bad_alloc = count; }

TEST(Allocations, TheCountSeesMappingsAndWorkerThreads) {
  base::ThreadPool pool(2);
  std::int64_t before = allocations();
#ifndef _WIN32
  const base::LazyMemory mapping(1);
  EXPECT_GT(allocations(), before);
#endif

  Latch both_threads(2);
  std::string made_by_worker;
  before = allocations();
  pool.run(2, [&](int /*task*/, int thread) {
    both_threads.arrive_and_wait();
    if (thread == 1) made_by_worker.resize(1000);
  });
  EXPECT_GT(allocations(), before);
}

// The answer crosses many pages, and several of the spans into which attention divides the past.
TEST(Allocations, TheDecodeLoopMakesNone) {
  constexpr int kTokens = 900;
  for (const char* kv : {"auto", "f16", "q8"}) {
    model::Model model = random_model(kv[0] == 'q' ? 20 : 0);
    model.spec.context = 1024;
    Rig rig(Options{{"threads", "2"}, {"kv", kv}}, model);
    std::vector<std::int64_t> counts;
    counts.reserve(kTokens);
    GenerateOptions options{.sampling = {.repetition_penalty = 1.1F},
                            .max_tokens = kTokens,
                            .stop = {"never"},
                            .top_logprobs = 2};
    options.on_piece = [&](const Piece&) { counts.push_back(allocations()); };
    rig.generate(rig.tokens(20), options);
    ASSERT_EQ(std::ssize(counts), kTokens);
    const auto first_change = std::ranges::adjacent_find(counts, std::not_equal_to()) - counts.begin();
    EXPECT_EQ(first_change, kTokens) << kv;
  }
}

}  // namespace octavo::testing
