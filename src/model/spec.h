#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace octavo::model {

// Element i of a head turns with element i + head_size / 2, by the angle position * frequencies[i].
struct Rope {
  std::pair<float, float> turn(int position, std::size_t element) const;  // its cosine and sine

  std::string kind = "default";    // for display: its scaling is already in the numbers
  std::vector<float> frequencies;  // head_size / 2
  float magnitude = 1;             // multiplies cosine and sine (YaRN)
};

enum class Activation { silu, gelu };  // of the MLP's gate; GELU in its tanh form

// A model as data: a pre-norm decoder with RMS norms and a gated MLP.
struct ModelSpec {
  bool has_window_rope(int layer) const { return window_rope && windows[layer] > 0; }

  std::string family;
  int vocabulary_size = 0;
  int hidden_size = 0;
  int mlp_size = 0;
  int layers = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int context = 0;  // the positions that it was trained for
  float norm_epsilon = 0;
  Rope rope;
  std::vector<int> windows;         // per layer, how many positions a token sees, itself included; 0 is all
  int first_slot = 0;               // those before it hold nothing that later rows may see
  std::optional<Rope> window_rope;  // for the layers with a window, if theirs differs
  Activation activation = Activation::silu;
  float embedding_scale = 1;
};

}  // namespace octavo::model
