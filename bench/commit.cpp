// The cost of committing one token to the prefix tree, by the length of the prefix and by the number of other
// cached prompts that branch off at the root. It needs no model.

#include <fmt/core.h>

#include "base/clock.h"
#include "cache/cache.h"

namespace {

using octavo::cache::Cache;
using octavo::cache::KvSequence;

constexpr int kPageTokens = 64;
constexpr int kNewTokens = 4096;

void store(Cache& cache, KvSequence& sequence, int tokens) {
  cache.reserve(sequence, sequence.size());
  cache.commit(sequence, tokens);
}

double nanoseconds_per_commit(int prefix_tokens, int siblings) {
  Cache cache(siblings + (prefix_tokens + kNewTokens) / kPageTokens + 1, kPageTokens, [](auto /*copies*/) {});
  for (octavo::Token token = 1; token <= siblings; ++token) {
    KvSequence sibling{std::vector(kPageTokens, token)};
    store(cache, sibling, kPageTokens);
    cache.truncate(sibling, 0);
  }
  KvSequence sequence{std::vector<octavo::Token>(prefix_tokens + kNewTokens)};
  store(cache, sequence, prefix_tokens);
  const auto start = octavo::base::Clock::now();
  while (sequence.stored < sequence.size()) cache.commit(sequence, sequence.stored + 1);
  return octavo::base::milliseconds_since(start) * 1e6 / kNewTokens;
}

}  // namespace

int main() {
  for (const int prefix_tokens : {1024, 131072}) {
    for (const int siblings : {0, 10000}) {
      fmt::print("{} tokens, {} siblings: {:.0f} ns\n", prefix_tokens, siblings,
                 nanoseconds_per_commit(prefix_tokens, siblings));
    }
  }
}
