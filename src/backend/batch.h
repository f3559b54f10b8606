#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "cache/slots.h"
#include "octavo/token.h"

namespace octavo::backend {

enum class Stage { prefill, generate };

using cache::kNoAdapter;
using cache::PageId;
using cache::StateId;

// Slot s of a sequence is row s % page_tokens of page table[s / page_tokens].
using PageTable = std::span<const PageId>;

struct Row {
  Token token = 0;
  int position = 0;        // For RoPE. In a tree it differs from the row's slot.
  int parent = -1;         // The earlier row of the segment that this one follows, or -1 to follow the past.
  bool read_only = false;  // Its keys and values are in its slot already, and are not written again.
  bool wants_logits = false;
  bool wants_features = false;
  // What an EAGLE-3 head pairs with the token, where null stands for zeros. In any other model, a picture's
  // vector, which replaces the token's embedding.
  const float* input = nullptr;
  int ahead = 0;  // The later rows of its segment that it may see, in the layers that see ahead.
  int token_type = 0;
  std::array<int, 3> rope_offsets{};  // As model::RopeOffsets.
};

// Counts pairs of a query and a key, over all attention heads of the layers that have no window.
struct PairCount {
  double density() const { return all > 0 ? 1 - static_cast<double>(dropped) / static_cast<double>(all) : 1; }

  std::int64_t all = 0;
  std::int64_t dropped = 0;  // The pairs that sparse attention skipped.
};

// What a segment's recurrent layers read and write.
struct StateUse {
  StateId before = cache::kNoState;  // It stands at the first row. At a sequence's start there is none.
  StateId after = cache::kNoState;   // Another one, which gets the state after the first `rows` rows.
  int rows = 0;  // These form a plain sequence. Later ones are candidates, which change no state.
};

// Some rows of one sequence. Row i is stored in slot past + i. It sees the slots before `past`, its ancestors
// and itself, and gets the same bits as if those were a plain sequence.
struct Segment {
  Stage stage = Stage::prefill;
  PageTable pages;  // They cover past + rows.size() slots.
  int past = 0;
  std::span<const Row> rows;
  // Feature l is the input of layer l. The number of layers stands for the last layer's output.
  std::span<const int> feature_layers;
  int sparse_end = 0;          // A whole page of rows attends sparsely if it ends at or before this slot.
  PairCount* pairs = nullptr;  // If given, the segment's pairs are added to it.
  // If given, it is set when a key or a value is NaN or too large for the KV cache. The segment's KV and
  // outputs are then wrong, but those of other segments are not.
  bool* is_out_of_range = nullptr;
  StateUse state;
  int adapter = kNoAdapter;  // Its index among the model's.
};

// What Row::input holds. It belongs to the token before the row's own.
enum class Input {
  features,  // The target model's features: [feature layers, its hidden size].
  state,     // The output of the EAGLE-3 head's own last layer.
};

// The caller owns all the memory, which must last until the pass ends. Outputs come in the order of the rows.
struct Batch {
  std::span<const Segment> segments;
  std::span<float> logits;          // [rows that want logits, vocabulary]
  std::span<float> features;        // For each row that wants features: [its feature_layers, hidden].
  std::span<const int> tap_layers;  // Every row gives these features, to feed an EAGLE-3 head.
  std::span<float> taps;            // [rows, tap_layers, hidden]
  Input input = Input::features;
  // If given: [rows that want logits, hidden], the last layer's output. Unlike a tap, it costs other rows
  // nothing.
  std::span<float> last_outputs;
};

}  // namespace octavo::backend
