// bench_bandwidth THREADS prints the best rate, in bytes per second, at which that many threads read 2 GiB.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>

#include "base/memory.h"
#include "base/thread_pool.h"

namespace {

constexpr std::size_t kBytes = std::size_t{2} << 30U;
constexpr std::size_t kTaskBytes = std::size_t{8} << 20U;

// Touches every cache line, in one or several streams.
std::uint64_t read_lines(const std::byte* data, std::size_t streams, std::size_t prefetch) {
  const std::size_t length = kTaskBytes / streams;
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < length; at += 64) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      const std::byte* line = data + stream * length + at;
      if (prefetch > 0) __builtin_prefetch(line + prefetch);
      std::uint64_t word = 0;
      std::memcpy(&word, line, sizeof(word));
      sum += word;
    }
  }
  return sum;
}

}  // namespace

int main(int argc, char** argv) try {
  octavo::base::ThreadPool pool(argc > 1 ? std::stoi(argv[1]) : 1);
  const octavo::base::LazyMemory memory(kBytes + kTaskBytes);
  std::memset(memory.data(), 1, memory.size());
  std::atomic<std::uint64_t> sink = 0;
  double best = 0;
  for (const std::size_t streams : {1, 2, 4, 8}) {
    for (const std::size_t prefetch : {0, 1024, 4096}) {
      const auto start = std::chrono::steady_clock::now();
      pool.run(kBytes / kTaskBytes, [&](int task, int) {
        sink += read_lines(memory.data() + task * kTaskBytes, streams, prefetch);
      });
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      best = std::max(best, static_cast<double>(kBytes) / seconds);
    }
  }
  std::printf("%.0f\n", best);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_bandwidth: %s\n", error.what());
  return 1;
}
