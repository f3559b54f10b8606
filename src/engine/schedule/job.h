#pragma once

#include <cstdint>
#include <exception>
#include <span>

#include "backend/batch.h"
#include "cache/cache.h"

namespace octavo::engine {

// One call's work on one track, done over any number of steps. Between them the track may gain a cached
// prefix or lose its pages, so a job never remembers how far the track is stored. The runtime's lock guards
// it.
class Job {
 public:
  // What it would run next.
  struct Demand {
    int past;
    int rows;
    int slots;  // that the track must have room for
    backend::Stage stage;
    bool divisible = true;
  };

  // The whole step that some rows were a part of.
  struct Step {
    int rows, jobs;
    bool only_decodes;
    double ms;
  };

  // The result of some rows.
  struct Outputs {
    int past;
    std::span<const backend::Row> rows;
    std::span<const float> logits, features;
    Step step;
  };

  explicit Job(cache::Track& track) : track(track) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  virtual Demand demand() const = 0;
  virtual void describe(int past, std::span<backend::Row> rows) const = 0;
  virtual std::span<const int> feature_layers() const { return {}; }

  // The rows' keys and values are committed already, as far as they are the track's own tokens.
  virtual void take(const Outputs& outputs) = 0;

  // Before each step. It may set `done`.
  virtual void poll() {}

  // Whether its reserved slots hold something when it is done.
  virtual bool keeps_reservation() const { return false; }

  cache::Track& track;
  bool done = false;
  std::exception_ptr error;
  std::uint64_t last_step = 0;   // in which it ran
  int last_kept_row = -1;        // of that step: the one that ends the stored tokens, if any does
  bool rebuilds_window = false;  // so the prefix tree has nothing more for it
  backend::PairCount pairs;      // of its prefill
  bool has_news = false;         // since its caller last looked

 protected:
  // The track's own tokens, from the first that is not stored, or from `first_output` if that is lower.
  Demand plain_demand(int first_output, backend::Stage stage) const {
    const int past = std::min(track.stored, first_output);
    return {past, track.size() - past, track.size(), stage};
  }

  void describe_plain(int past, std::span<backend::Row> rows) const {
    for (int i = 0; i < std::ssize(rows); ++i) {
      rows[i] = {.token = track.tokens[past + i],
                 .position = past + i,
                 .parent = i - 1,
                 .read_only = past + i < track.stored};
    }
  }
};

}  // namespace octavo::engine
