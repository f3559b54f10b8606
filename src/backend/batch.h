#pragma once

#include <cstdint>
#include <span>

#include "cache/slots.h"
#include "octavo/token.h"

namespace octavo::backend {

enum class Stage { prefill, generate };

using cache::PageId;

// A sequence's slot s is row s % page_tokens of page table[s / page_tokens].
using PageTable = std::span<const PageId>;

struct Row {
  Token token = 0;
  int position = 0;        // for RoPE
  int parent = -1;         // the earlier row of this segment that it follows; -1 follows the past
  bool read_only = false;  // its keys and values are in its slot already, and are not written
  bool wants_logits = false;
  bool wants_features = false;
  const float* input = nullptr;  // for an EAGLE-3 head: what it pairs with the token; null stands for zeros
};

// Pairs of a query and a key, over all heads of the layers that have no window.
struct PairCount {
  double density() const { return all > 0 ? 1 - static_cast<double>(dropped) / static_cast<double>(all) : 1; }

  std::int64_t all = 0;
  std::int64_t dropped = 0;  // by sparse attention
};

// Some rows of one sequence. Row i lives in slot past + i. It sees the slots before `past`, its ancestors
// and itself, with the bits that it would get if those were a plain sequence.
struct Segment {
  Stage stage = Stage::prefill;
  PageTable pages;  // covering past + rows.size() slots
  int past = 0;
  std::span<const Row> rows;
  std::span<const int> feature_layers;  // layer l stands for its input; `layers` for the last one's output
  int sparse_end = 0;                   // a whole page of its rows that ends by this slot attends sparsely
  PairCount* pairs = nullptr;           // if given, it is added to
};

// What the rows of an EAGLE-3 head get from the token before.
enum class Input {
  features,  // the target's: [feature layers, its hidden size]
  state,     // the head's own last layer's output
};

// The caller owns all the memory, which must last until forward returns. Outputs come in row order.
struct Batch {
  std::span<const Segment> segments;
  std::span<float> logits;          // [rows that want logits, vocabulary]
  std::span<float> features;        // per row that wants features: [its segment's feature_layers, hidden]
  std::span<const int> tap_layers;  // whose features every row gives, for a head
  std::span<float> taps;            // [rows, tap_layers, hidden]
  Input input = Input::features;
};

}  // namespace octavo::backend
