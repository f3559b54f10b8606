// bench_bandwidth THREADS prints the bytes per second at which that many threads read memory. It tries
// several access patterns briefly, and then times the best one for a second.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>
#include <tuple>

#include "base/os/memory.h"
#include "base/thread_pool.h"

namespace {

constexpr std::size_t kBytes = std::size_t{2} << 30U;
constexpr std::size_t kTaskBytes = std::size_t{8} << 20U;

// Reads one word of every cache line of a task, as `streams` interleaved sequential streams. `prefetch` is
// the prefetch distance in bytes, or 0.
std::uint64_t read_lines(const std::byte* data, std::size_t streams, std::size_t prefetch) {
  const std::size_t length = kTaskBytes / streams;
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < length; at += 64) {
    for (std::size_t stream = 0; stream < streams; ++stream) {
      const std::byte* line = data + stream * length + at;
      if (prefetch > 0) __builtin_prefetch(line + prefetch, 0, 2);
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
  const auto measure = [&](std::size_t streams, std::size_t prefetch, double min_seconds) {
    const auto start = std::chrono::steady_clock::now();
    for (double bytes = kBytes;; bytes += kBytes) {
      pool.run(kBytes / kTaskBytes, [&](int task, int) {
        sink += read_lines(memory.data() + task * kTaskBytes, streams, prefetch);
      });
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      if (seconds >= min_seconds) return bytes / seconds;
    }
  };
  std::tuple<double, std::size_t, std::size_t> best{};
  for (const std::size_t streams : {1, 2, 4, 8}) {
    for (const std::size_t prefetch : {0, 2048, 8192}) {
      best = std::max(best, {measure(streams, prefetch, 0), streams, prefetch});
    }
  }
  const auto [peak, streams, prefetch] = best;
  std::printf("%.0f\n", measure(streams, prefetch, 1));
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_bandwidth: %s\n", error.what());
  return 1;
}
