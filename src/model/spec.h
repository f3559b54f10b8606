#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace octavo::model {

// Element i of a head turns with element i + head_size / 2, by the angle position * frequencies[i].
struct Rope {
  std::pair<float, float> turn(int position, std::size_t element) const;  // its cosine and sine

  std::string kind = "default";    // for display: its scaling is already in the numbers
  std::vector<float> frequencies;  // at most head_size / 2; the pairs after those do not turn
  float magnitude = 1;             // multiplies cosine and sine (YaRN)
};

// Some layers have many MLPs, of which a router chooses a few for each token.
struct Experts {
  int count = 0, chosen = 0, mlp_size = 0;
  bool normalises = false;        // the weights of the chosen add up to 1
  std::vector<int> plain_layers;  // that have one MLP all the same
};

enum class Activation { silu, gelu };  // of the MLP's gate; GELU in its tanh form

// A model as data: a pre-norm decoder with RMS norms and a gated MLP.
struct ModelSpec {
  bool has_second_rope(int layer) const { return std::ranges::binary_search(second_rope_layers, layer); }

  // LongRoPE has other frequencies for short texts. Choosing by each text's length would spoil its cached
  // keys.
  void choose_rope_for(int tokens) {
    if (short_rope && tokens <= short_context) rope = *short_rope;
  }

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
  std::vector<int> windows;  // per layer, how many positions a token sees, itself included; 0 is all
  int first_slot = 0;        // those before it hold nothing that later rows may see
  std::optional<Rope> second_rope;
  std::vector<int> second_rope_layers;  // ascending
  std::optional<Rope> short_rope;
  int short_context = 0;
  Experts experts;
  Activation activation = Activation::silu;
  float embedding_scale = 1;
};

}  // namespace octavo::model
