#pragma once

#include "model/load/config.h"
#include "model/load/tensor_reader.h"
#include "model/tower.h"

// What the towers share in reading their files. A folder, an mmproj file and Ollama's bundle differ in little
// but their names, so each tower has one reader, which lists the names that a setting or a tensor may have.
namespace octavo::model {

struct TowerFiles {
  using Names = std::initializer_list<std::string_view>;

  // From the tower's settings, by the first key that they have.
  int size(Names keys, std::optional<int> otherwise = std::nullopt, int most = kMaxSize) const;

  bool has(std::string_view ending) const { return find({ending}).has_value(); }
  // The whole name of the tensor that has the first of these endings that any has. `stem` leaves out
  // ".weight".
  std::string name(Names endings) const;
  std::string stem(Names endings) const;
  int rows_of(const std::string& stem) const;  // Of the matrix with that stem.

  // The weights of a matrix of any shape, as a matrix of floats that needs no file.
  static Linear make_linear(std::vector<float> weights, int rows, std::vector<float> bias = {});

  // Fills in the encoder's weights for its spec. Each role has the names that it may have within a layer.
  void read_layers(const std::map<Role, std::vector<std::string>>& candidates, TensorLayout layout,
                   Model& encoder) const;
  std::vector<float> read_position_table(const std::string& name, const std::vector<std::int64_t>& shape,
                                         Tower& tower) const;
  void read_final_layer_norm(const std::string& stem, Model& encoder) const;

  // An encoder with layer norms before its branches, and GELU without a gate. Its sizes are the files'.
  ModelSpec plain_encoder(int hidden, int mlp, int layers, int heads) const;

  TensorReader& tensors;
  std::vector<std::string_view> names;  // Of the tensors that may be the tower's.
  Config settings;   // A folder's vision_config, or the keys of a GGUF file, without their prefix.
  Config processor;  // A folder's settings for preprocessing.
  bool is_gguf;
  std::optional<int> max_tokens;

 private:
  std::optional<std::string> find(Names endings) const;
};

inline constexpr int kMaxPatch = 64, kMaxMerge = 16, kMaxTileSide = 4096, kMaxTowerSize = 1 << 14;

// A RoPE whose first half of the pairs follows one axis of the picture, and whose second half the other.
Rope make_grid_rope(int head_size, double theta, std::array<std::uint8_t, 2> axes);

std::string repeated(std::string_view text, int count);

[[noreturn]] void refuse_token_limit(int limit, int least);

Tower read_smolvlm_tower(const TowerFiles& files);
Tower read_gemma3_tower(const TowerFiles& files);
Tower read_gemma4_tower(const TowerFiles& files);
Tower read_qwen3_5_tower(const TowerFiles& files);

}  // namespace octavo::model
